# Joins the dashboard's files into one page, which dashboard.cpp includes as a string literal. An
# edit to any of them makes the next build do this again.

function(troupe_embed_dashboard)
  set(folder ${PROJECT_SOURCE_DIR}/library/telemetry/dashboard)
  file(GLOB files CONFIGURE_DEPENDS ${folder}/*.css ${folder}/*.js)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${folder}/page.html ${files})
  # Only main.js does anything as it loads, so only its place matters.
  list(REMOVE_ITEM files ${folder}/main.js)

  set(style "")
  set(script "")
  foreach(file ${files} ${folder}/main.js)
    file(READ ${file} text)
    if(file MATCHES "\\.css$")
      string(APPEND style "${text}")
    else()
      # The modules become one, so their top-level names must differ.
      string(REGEX REPLACE "\nimport [^;]*;" "" text "${text}")
      string(REPLACE "\nexport " "\n" text "${text}")
      string(APPEND script "${text}")
    endif()
  endforeach()

  file(READ ${folder}/page.html page)
  string(REPLACE "{{style}}" "${style}" page "${page}")
  string(REPLACE "{{script}}" "${script}" page "${page}")
  set(generated ${PROJECT_BINARY_DIR}/generated)
  file(CONFIGURE OUTPUT ${generated}/dashboard_page.inc CONTENT "R\"page(@page@)page\"\n" @ONLY)
  target_include_directories(troupe_library PRIVATE ${generated})
endfunction()

troupe_embed_dashboard()
