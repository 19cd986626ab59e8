# What find_package(troupe) reads. Link troupe::troupe or troupe::actors; the rest are internal.

include(${CMAKE_CURRENT_LIST_DIR}/dependencies.cmake)
include(${CMAKE_CURRENT_LIST_DIR}/troupe-targets.cmake)
