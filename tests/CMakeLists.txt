find_package(GTest REQUIRED)

# Makes <folder>_tests from every source under tests/<folder>. Further arguments are linked.
function(troupe_tests folder)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${CMAKE_CURRENT_SOURCE_DIR}/${folder}/*.cpp)
  add_executable(${folder}_tests ${sources})
  target_link_libraries(${folder}_tests PRIVATE ${ARGN} GTest::gmock GTest::gtest_main)
  target_compile_definitions(${folder}_tests PRIVATE TROUPE_SOURCE_DIR="${PROJECT_SOURCE_DIR}")
  # Tests spend their time in the libraries; optimising them would only slow the build.
  target_compile_options(${folder}_tests PRIVATE -O0)
  troupe_settings(${folder}_tests)
  add_test(NAME ${folder} COMMAND ${folder}_tests)
  set_tests_properties(${folder} PROPERTIES TIMEOUT 600)
endfunction()

troupe_tests(config troupe_config)
troupe_tests(learning troupe_learning)
