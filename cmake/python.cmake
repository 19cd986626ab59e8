# libtroupe.so, which holds the C API, and the Python package around it.

add_library(troupe_shared SHARED $<TARGET_OBJECTS:troupe_library_c_api>)
target_link_libraries(troupe_shared PRIVATE troupe_library)
set(exports ${CMAKE_CURRENT_LIST_DIR}/exports.map)
target_link_options(troupe_shared PRIVATE LINKER:--version-script=${exports})
# A sanitizer's functions are in the program.
if(NOT TROUPE_SANITIZE)
  target_link_options(troupe_shared PRIVATE LINKER:--no-undefined)
endif()
set_target_properties(troupe_shared PROPERTIES OUTPUT_NAME troupe LINK_DEPENDS ${exports})

# python/troupe in the build folder is laid out as the wheel is, but of links. So the package finds
# its library and program in one way, and an edit to its source needs no build.
set(python_source ${PROJECT_SOURCE_DIR}/library/python/troupe)
set(python_package ${PROJECT_BINARY_DIR}/python/troupe)
file(GLOB_RECURSE python_files CONFIGURE_DEPENDS RELATIVE ${python_source}
     ${python_source}/*.py ${python_source}/*.typed ${python_source}/bin/*)

function(troupe_link_in_package name target)
  cmake_path(GET name PARENT_PATH folder)
  file(MAKE_DIRECTORY ${python_package}/${folder})
  file(RELATIVE_PATH target ${python_package}/${folder} ${target})
  file(CREATE_LINK ${target} ${python_package}/${name} SYMBOLIC)
endfunction()

file(REMOVE_RECURSE ${python_package})
foreach(name ${python_files})
  troupe_link_in_package(${name} ${python_source}/${name})
endforeach()
troupe_link_in_package(libtroupe.so ${PROJECT_BINARY_DIR}/libtroupe.so)
troupe_link_in_package(bin/troupe ${PROJECT_BINARY_DIR}/troupe)
add_custom_target(python_package DEPENDS troupe troupe_shared)

# What pyproject.toml adds to the package's source, to make a wheel.
install(TARGETS troupe_shared DESTINATION troupe COMPONENT python EXCLUDE_FROM_ALL)
install(TARGETS troupe DESTINATION troupe/bin COMPONENT python EXCLUDE_FROM_ALL)
