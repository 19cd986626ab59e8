# Two ways to read and instantiate the same headers fewer times. Both can hide a missing include, so
# .ci/lint also parses each source that it is given alone.

set(TROUPE_COMMON_HEADERS algorithm array atomic bit charconv chrono cmath condition_variable cstdint
    cstring deque filesystem fstream functional limits map memory mutex numeric optional set span
    string string_view thread utility variant vector fmt/format.h)

# Precompiles the common headers and any further arguments. With TROUPE_UNITY, each folder's sources
# also compile as one, so the names in their anonymous namespaces must differ.
function(troupe_batch target)
  get_target_property(sources ${target} SOURCES)
  list(FILTER sources INCLUDE REGEX "\\.cpp$")
  set(units ${sources})
  if(TROUPE_UNITY)
    set_target_properties(${target} PROPERTIES UNITY_BUILD ON UNITY_BUILD_MODE GROUP)
    set(units "")
    foreach(source ${sources})
      cmake_path(GET source PARENT_PATH folder)
      cmake_path(RELATIVE_PATH folder BASE_DIRECTORY ${PROJECT_SOURCE_DIR})
      string(REPLACE "/" "." group ${folder})
      set_property(SOURCE ${source} PROPERTY UNITY_GROUP ${group})
      list(APPEND units ${group})
    endforeach()
    list(REMOVE_DUPLICATES units)
  endif()

  # Precompiling costs about what it saves on three units.
  list(LENGTH units count)
  if(count GREATER 3)
    set(headers ${TROUPE_COMMON_HEADERS} ${ARGN})
    list(TRANSFORM headers REPLACE "(.+)" "<\\1>")
    target_precompile_headers(${target} PRIVATE ${headers})
  endif()
endfunction()
