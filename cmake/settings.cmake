# Compiler settings, and the helpers that apply them to Troupe's targets.

if(PROJECT_IS_TOP_LEVEL)
  if(NOT CMAKE_BUILD_TYPE)
    set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
  endif()
  set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
  find_program(TROUPE_CCACHE ccache)
  if(TROUPE_CCACHE AND NOT CMAKE_CXX_COMPILER_LAUNCHER)
    # Without these, ccache would cache nothing that uses a precompiled header.
    set(CMAKE_CXX_COMPILER_LAUNCHER env CCACHE_SLOPPINESS=pch_defines,time_macros ${TROUPE_CCACHE})
  endif()
endif()

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)

# `level` is the target's optimisation in a Release build, and in a parent project's build of no
# type. Only kernels gain from -O3, which elsewhere just slows the build.
function(troupe_settings target level)
  target_compile_options(${target} PRIVATE $<$<OR:$<CONFIG:Release>,$<CONFIG:>>:${level}>)
  target_include_directories(${target} PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}>)
  # A fused multiply-add rounds once, so letting the compiler choose where to fuse could make a
  # loop's tail round differently from its body, and results depend on where a tensor is cut.
  target_compile_options(${target} PRIVATE -ffp-contract=off -fno-math-errno
                         -Wall -Wextra -Wpedantic -Wshadow -Wno-missing-field-initializers)
  if(TROUPE_WERROR)
    target_compile_options(${target} PRIVATE -Werror)
  endif()
  if(TROUPE_SANITIZE)
    # CAF's intrusive pointers bind references to null.
    set(flags -fsanitize=address,undefined -fno-sanitize=null -fno-sanitize-recover=all)
    target_compile_options(${target} PRIVATE ${flags} -fno-omit-frame-pointer)
    target_link_options(${target} PRIVATE ${flags})
  endif()
endfunction()

# Makes troupe_<folder> from every source under the folder. Further arguments are linked.
function(troupe_library folder level)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/${folder}/*.cpp)
  add_library(troupe_${folder} STATIC ${sources})
  target_link_libraries(troupe_${folder} PUBLIC ${ARGN})
  troupe_settings(troupe_${folder} ${level})
endfunction()

# Compiles these sources of a library at -O3. They become a target of their own, which is never
# batched, so that what the compiler inlines in one does not depend on its neighbours.
function(troupe_optimise_fully library)
  add_library(${library}_kernels OBJECT ${ARGN})
  get_target_property(linked ${library} LINK_LIBRARIES)
  target_link_libraries(${library}_kernels PRIVATE ${linked})
  troupe_settings(${library}_kernels -O3)
  troupe_precompile(${library}_kernels)

  get_target_property(sources ${library} SOURCES)
  list(REMOVE_ITEM sources ${ARGN})
  set_property(TARGET ${library} PROPERTY SOURCES ${sources} $<TARGET_OBJECTS:${library}_kernels>)
endfunction()
