find_package(GTest REQUIRED)
find_package(rapidcheck REQUIRED)

# Makes the program <name>_tests and the test <name>. Further arguments are folders under tests/.
function(troupe_tests name level libraries)
  list(TRANSFORM ARGN REPLACE ".+" "${PROJECT_SOURCE_DIR}/tests/\\0/*.cpp" OUTPUT_VARIABLE patterns)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${patterns})
  add_executable(${name}_tests ${sources})
  target_link_libraries(${name}_tests PRIVATE ${libraries} GTest::gmock GTest::gtest_main rapidcheck)
  target_compile_definitions(${name}_tests PRIVATE TROUPE_SOURCE_DIR="${PROJECT_SOURCE_DIR}")
  troupe_settings(${name}_tests ${level})
  troupe_batch(${name}_tests gmock/gmock.h gtest/gtest.h)
  add_test(NAME ${name} COMMAND ${name}_tests)
  set_tests_properties(${name} PROPERTIES TIMEOUT 900)
endfunction()

# What the ranks of a world check, as threads of library_tests and as processes of rank_program.
add_library(rank_checks STATIC ranks/mismatches.cpp ranks/sweep.cpp ranks/sweep_types.cpp
            ranks/trials.cpp)
target_link_libraries(rank_checks PUBLIC troupe::troupe)
set_target_properties(rank_checks PROPERTIES UNITY_BUILD ${TROUPE_UNITY})
troupe_settings(rank_checks -O1)

add_subdirectory(fuzz)
if(TROUPE_SANITIZE)
  add_subdirectory(sanitizers)
  return()
endif()

troupe_tests(config -O0 troupe_config config)
troupe_tests(learning -O0 troupe_learning learning)
troupe_tests(messages -O0 troupe_messages messages)
troupe_tests(actors -O0 troupe_actors actors)
troupe_tests(library -O0 "troupe_library;rank_checks" library)
# Unoptimised, its copies of inline functions would replace the libraries' and slow them threefold.
troupe_tests(simulation -O1 troupe_library simulation)

add_executable(rank_program ranks/rank_program.cpp)
target_link_libraries(rank_program PRIVATE rank_checks)
troupe_settings(rank_program -O1)

# The longest starts first, so that it does not run on alone at the end.
set_tests_properties(simulation PROPERTIES COST 100)

# The programs that the tests of launchers start.
foreach(source ranks/scripted_rank.cpp ../apps/examples/hello_ranks/hello_ranks.cpp
               ../apps/examples/kmeans/kmeans.cpp)
  get_filename_component(program ${source} NAME_WE)
  add_executable(${program} ${source})
  target_link_libraries(${program} PRIVATE troupe::troupe)
  troupe_settings(${program} -O1)
endforeach()

add_executable(scripted_client clients/scripted_client.cpp)
target_link_libraries(scripted_client PRIVATE troupe::actors)
troupe_settings(scripted_client -O0)

add_executable(store_client clients/store_client.cpp)
target_link_libraries(store_client PRIVATE troupe_learning)
troupe_settings(store_client -O0)

# These start real processes. Each module is one test.
unset(CMAKE_FIND_USE_SYSTEM_ENVIRONMENT_PATH)
find_package(Python3 REQUIRED COMPONENTS Interpreter)
file(GLOB modules CONFIGURE_DEPENDS cluster/test_*.py)
foreach(file ${modules})
  get_filename_component(module ${file} NAME_WE)
  string(REGEX REPLACE "^test_" "cluster." name ${module})
  add_test(NAME ${name} COMMAND Python3::Interpreter -B -m unittest -v ${module}
           WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR}/cluster)
  set_tests_properties(${name} PROPERTIES TIMEOUT 900 ENVIRONMENT TROUPE=$<TARGET_FILE:troupe>)
endforeach()

file(GLOB modules CONFIGURE_DEPENDS python/test_*.py)
foreach(file ${modules})
  get_filename_component(module ${file} NAME_WE)
  string(REGEX REPLACE "^test_" "python." name ${module})
  add_test(NAME ${name} WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR}/python
           COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/python/python.sh -m pytest -p no:cacheprovider ${file})
  # They are among the longest, which start first.
  set_tests_properties(${name} PROPERTIES TIMEOUT 900 COST 50 SKIP_RETURN_CODE 77
                       ENVIRONMENT TROUPE=$<TARGET_FILE:troupe>)
endforeach()

add_test(NAME bench COMMAND Python3::Interpreter -B -m unittest discover -v
         WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR}/bench)
set_tests_properties(bench PROPERTIES TIMEOUT 60
                     ENVIRONMENT PYTHONPATH=${PROJECT_SOURCE_DIR}/apps/bench)

# Holds the job file's JSON Schema to the parser. Only Debian's own Python sees python3-jsonschema.
add_executable(read_jobs schema/read_jobs.cpp)
target_link_libraries(read_jobs PRIVATE troupe_learning)
troupe_settings(read_jobs -O0)
find_program(TROUPE_SYSTEM_PYTHON python3 HINTS /usr/bin REQUIRED)
add_test(NAME schema COMMAND ${TROUPE_SYSTEM_PYTHON} -B -m unittest -v test_schema
         WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR}/schema)
set_tests_properties(schema PROPERTIES TIMEOUT 600 ENVIRONMENT READ_JOBS=$<TARGET_FILE:read_jobs>)
