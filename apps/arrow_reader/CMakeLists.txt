# Builds troupe-arrow-reader if Apache Arrow is in TROUPE_ARROW_PREFIX or on the system. This is part
# of Troupe's build, and also a project of its own, which install.sh builds.
cmake_minimum_required(VERSION 3.22)
project(troupe_arrow_reader LANGUAGES CXX)

if(NOT TROUPE_ARROW_PREFIX)
  set(TROUPE_ARROW_PREFIX "$ENV{TROUPE_ARROW_PREFIX}" CACHE PATH "Where Apache Arrow is" FORCE)
endif()

# Arrow's own CMake files would bring the other libraries of its prefix into this build.
find_path(arrow_headers parquet/arrow/reader.h HINTS ${TROUPE_ARROW_PREFIX}/include NO_CACHE)
find_library(arrow_library arrow HINTS ${TROUPE_ARROW_PREFIX}/lib NO_CACHE)
find_library(parquet_library parquet HINTS ${TROUPE_ARROW_PREFIX}/lib NO_CACHE)
set(arrow_version 0)
if(arrow_headers AND arrow_library AND parquet_library)
  file(STRINGS ${arrow_headers}/arrow/util/config.h arrow_version REGEX "define ARROW_VERSION_MAJOR")
  string(REGEX MATCH "[0-9]+" arrow_version "${arrow_version}")
endif()
if(arrow_version LESS 24)
  if(PROJECT_IS_TOP_LEVEL)
    message(FATAL_ERROR "Apache Arrow 24 or later is not on the system, nor in TROUPE_ARROW_PREFIX.")
  endif()
  message(STATUS "Without Apache Arrow 24 or later, Parquet and Arrow files cannot be read")
  return()
endif()

file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_executable(troupe-arrow-reader ${sources})
target_include_directories(troupe-arrow-reader PRIVATE ../..)
target_include_directories(troupe-arrow-reader SYSTEM PRIVATE ${arrow_headers})
target_link_libraries(troupe-arrow-reader PRIVATE ${parquet_library} ${arrow_library})
# Arrow may need a newer libstdc++ than the compiler's. It lies beside Arrow, and an RPATH, unlike a
# RUNPATH, finds it whatever LD_LIBRARY_PATH says.
target_link_options(troupe-arrow-reader PRIVATE LINKER:--allow-shlib-undefined,--disable-new-dtags)
# Arrow's headers are slow to compile, so they are read once, unless lint needs each source's command.
if(NOT CMAKE_DISABLE_PRECOMPILE_HEADERS)
  set_target_properties(troupe-arrow-reader PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
endif()
cmake_path(GET parquet_library PARENT_PATH arrow_folder)
set_target_properties(troupe-arrow-reader PROPERTIES CXX_STANDARD 20 INSTALL_RPATH ${arrow_folder})

if(PROJECT_IS_TOP_LEVEL)
  target_compile_options(troupe-arrow-reader PRIVATE -O1 -DNDEBUG)
  install(TARGETS troupe-arrow-reader)
endif()
