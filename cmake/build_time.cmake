# Two ways to read and instantiate the same headers fewer times. Both can hide a missing include, so
# .ci/lint checks each source that it is given alone.

set(TROUPE_COMMON_HEADERS algorithm array atomic bit charconv chrono cmath cstdint cstring deque
    filesystem fstream functional limits map memory mutex numeric optional set span string
    string_view utility variant vector fmt/format.h)

# Precompiles the common headers and any further arguments. GCC crashes on a header that was
# precompiled at another optimisation level, so no source of the target may have its own.
function(troupe_precompile target)
  get_target_property(sources ${target} SOURCES)
  list(LENGTH sources count)
  # Precompiling costs about what it saves on three sources.
  if(count GREATER 3)
    set(headers ${TROUPE_COMMON_HEADERS} ${ARGN})
    list(TRANSFORM headers REPLACE "(.+)" "<\\1>")
    target_precompile_headers(${target} PRIVATE ${headers})
  endif()
endfunction()

# For a target whose sources instantiate the same large templates, such as the variant of all
# messages, or JSON. With TROUPE_UNITY they compile in batches, so the names in their anonymous
# namespaces must differ. Without it, this is troupe_precompile.
function(troupe_batch target)
  if(TROUPE_UNITY)
    set_target_properties(${target} PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 12)
  else()
    troupe_precompile(${target} ${ARGN})
  endif()
endfunction()

# As troupe_batch, with a batch for each folder.
function(troupe_batch_folders target)
  troupe_batch(${target} ${ARGN})
  set_property(TARGET ${target} PROPERTY UNITY_BUILD_MODE GROUP)
  get_target_property(sources ${target} SOURCES)
  foreach(source ${sources})
    cmake_path(GET source PARENT_PATH folder)
    cmake_path(GET folder FILENAME group)
    set_property(SOURCE ${source} PROPERTY UNITY_GROUP ${group})
  endforeach()
endfunction()

# Keeps sources out of the batches: those that are slow by themselves, or whose names clash.
function(troupe_compile_alone)
  set_property(SOURCE ${ARGN} PROPERTY SKIP_UNITY_BUILD_INCLUSION ON)
endfunction()
