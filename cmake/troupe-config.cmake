# What find_package(troupe) reads. Link troupe::troupe or troupe::actors; the rest are internal.

if(CMAKE_CXX_COMPILER_LOADED)
  include(${CMAKE_CURRENT_LIST_DIR}/dependencies.cmake)
else()
  set(TROUPE_MISSING "the language CXX in project()")
endif()

if(TROUPE_MISSING)
  set(${CMAKE_FIND_PACKAGE_NAME}_FOUND FALSE)
  set(${CMAKE_FIND_PACKAGE_NAME}_NOT_FOUND_MESSAGE "Troupe needs ${TROUPE_MISSING}.")
else()
  include(${CMAKE_CURRENT_LIST_DIR}/troupe-targets.cmake)
endif()
