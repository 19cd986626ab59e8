# Compiler settings, and the helpers that apply them to Troupe's targets.

if(PROJECT_IS_TOP_LEVEL)
  if(NOT CMAKE_BUILD_TYPE)
    set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
  endif()
  set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
  find_program(TROUPE_CCACHE ccache)
  if(TROUPE_CCACHE AND NOT CMAKE_CXX_COMPILER_LAUNCHER)
    # Without the first setting, ccache would cache nothing that uses a precompiled header. Without
    # the second, it would preprocess every source that it has not seen.
    set(CMAKE_CXX_COMPILER_LAUNCHER env CCACHE_SLOPPINESS=pch_defines,time_macros CCACHE_DEPEND=1
        ${TROUPE_CCACHE})
  endif()
endif()

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
# So that the library can go into a shared one, such as a Python module.
set(CMAKE_POSITION_INDEPENDENT_CODE ON)

# `level` is the target's optimisation in a Release build, and in a parent project's build of no
# type. Only kernels gain from -O3, which elsewhere just slows the build.
function(troupe_settings target level)
  target_compile_options(${target} PRIVATE $<$<OR:$<CONFIG:Release>,$<CONFIG:>>:${level}>)
  target_include_directories(${target} PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}>
                             $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>)
  # A fused multiply-add rounds once, so letting the compiler choose where to fuse could make a
  # loop's tail round differently from its body, and results depend on where a tensor is cut.
  target_compile_options(${target} PRIVATE -ffp-contract=off -fno-math-errno
                         -Wall -Wextra -Wpedantic -Wshadow -Wno-missing-field-initializers)
  # Position-independent code would otherwise not inline its own functions.
  target_compile_options(${target} PRIVATE -fno-semantic-interposition)
  if(TROUPE_WERROR)
    target_compile_options(${target} PRIVATE -Werror)
  endif()
endfunction()

# Makes troupe_<folder> from every source under the folder. Further arguments are linked.
function(troupe_library folder level)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/${folder}/*.cpp)
  add_library(troupe_${folder} STATIC ${sources})
  target_link_libraries(troupe_${folder} PUBLIC ${ARGN})
  troupe_settings(troupe_${folder} ${level})
endfunction()

# Compiles the library's sources that match at a higher level, as the target <library>_<part>.
function(troupe_optimise_part library part level pattern)
  get_target_property(others ${library} SOURCES)
  set(matching ${others})
  list(FILTER matching INCLUDE REGEX "${pattern}")
  list(FILTER others EXCLUDE REGEX "${pattern}")
  set_property(TARGET ${library} PROPERTY SOURCES ${others} $<TARGET_OBJECTS:${library}_${part}>)

  add_library(${library}_${part} OBJECT ${matching})
  get_target_property(linked ${library} LINK_LIBRARIES)
  target_link_libraries(${library}_${part} PRIVATE ${linked})
  troupe_settings(${library}_${part} ${level})
endfunction()
