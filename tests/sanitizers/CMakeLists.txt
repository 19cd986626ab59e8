# What a folder with TROUPE_SANITIZE tests, all built by the target sanitized_tests.

add_custom_target(sanitized_tests)

if(TROUPE_SANITIZE STREQUAL "address")
  troupe_tests(learning troupe_learning learning)
  troupe_tests(actors troupe_actors messages actors)
  troupe_tests(library "troupe_library;rank_checks" library simulation)
  add_dependencies(sanitized_tests learning_tests actors_tests library_tests)
  set(settings TROUPE_SIMULATION_SEEDS=10 TROUPE_PRODUCT_TRIALS=30
      "UBSAN_OPTIONS=print_stacktrace=1:suppressions='${CMAKE_CURRENT_SOURCE_DIR}/ubsan.supp'")
  set_tests_properties(learning actors library PROPERTIES ENVIRONMENT "${settings}")
else()
  # The other tests of actors run them on one thread.
  troupe_tests(race "troupe_library;rank_checks" actors/runtime library/job library/ranks
               sanitizers)
  add_dependencies(sanitized_tests race_tests)
endif()
