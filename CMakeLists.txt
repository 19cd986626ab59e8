cmake_minimum_required(VERSION 3.22)
project(troupe VERSION 0.1.0 LANGUAGES CXX)

option(TROUPE_TESTS "Build the tests" ${PROJECT_IS_TOP_LEVEL})
option(TROUPE_WERROR "Treat compiler warnings as errors" OFF)
option(TROUPE_SANITIZE "Build with AddressSanitizer and UndefinedBehaviorSanitizer" OFF)
option(TROUPE_FUZZ "Build the fuzzer; tests/fuzz/run.sh sets this and the flags it needs" OFF)
option(TROUPE_UNITY "Compile in batches: quicker from clean, slower after an edit" $ENV{TROUPE_UNITY})

include(cmake/build_time.cmake)
include(cmake/settings.cmake)
include(cmake/dependencies.cmake)

# Each library may use those above it, and no others.
troupe_library(config -O1 nlohmann_json::nlohmann_json fmt::fmt)
troupe_library(learning -O1 troupe_config DNNL::dnnl OpenMP::OpenMP_CXX ZLIB::ZLIB xxhash::xxhash
               zstd::zstd LibArchive::LibArchive utf8proc::utf8proc absl::flat_hash_map absl::strings)
file(GLOB kernels CONFIGURE_DEPENDS learning/data/*.cpp learning/kernels/*.cpp learning/layers/*.cpp
     learning/net/*.cpp learning/optimizers/*.cpp learning/scoring/saved_table.cpp
     learning/scoring/scorer.cpp learning/tables/*.cpp)
set(row_readers csv/cells csv/csv csv/csv_parser csv/transforms libsvm/feature_parser libsvm/libsvm
    text/block_store text/cell_rules text/labels text/numbers text/records text/scan text/text_dataset text/unicode)
list(TRANSFORM row_readers REPLACE ".+" "${PROJECT_SOURCE_DIR}/learning/data/\\0.cpp")
troupe_optimise_fully(troupe_learning ${kernels} ${row_readers})
troupe_library(messages -O2 troupe_learning caf::core)
troupe_library(actors -O2 troupe_messages caf::io spdlog::spdlog OpenSSL::SSL Threads::Threads
               prometheus::core microhttpd::microhttpd)
set_property(SOURCE actors/api/version.cpp PROPERTY COMPILE_DEFINITIONS
             TROUPE_VERSION="${PROJECT_VERSION}")
troupe_compile_alone(actors/api/hosted_job.cpp actors/api/model.cpp actors/node/typed_shell.cpp)
include(cmake/dashboard.cmake)

# What a user's program links. It passes on no internal header, and none of their dependencies.
add_library(troupe_public INTERFACE)
add_library(troupe::troupe ALIAS troupe_public)
set(public_headers ${PROJECT_SOURCE_DIR}/actors/api/include ${PROJECT_SOURCE_DIR}/config/include)
target_include_directories(troupe_public INTERFACE "$<BUILD_INTERFACE:${public_headers}>")
target_compile_features(troupe_public INTERFACE cxx_std_20)
target_link_libraries(troupe_public INTERFACE $<LINK_ONLY:troupe_actors>)
target_include_directories(troupe_actors PUBLIC "$<BUILD_INTERFACE:${public_headers}>")

# The same with CAF, for a program that includes <troupe/actors.hpp>.
add_library(troupe_public_actors INTERFACE)
add_library(troupe::actors ALIAS troupe_public_actors)
target_link_libraries(troupe_public_actors INTERFACE troupe_public caf::io caf::core Threads::Threads)

if(PROJECT_IS_TOP_LEVEL)
  add_subdirectory(apps)
else()
  add_subdirectory(apps EXCLUDE_FROM_ALL)
endif()

foreach(target troupe_config troupe_learning troupe_messages troupe_actors troupe_launcher)
  troupe_batch(${target})
endforeach()
troupe_precompile(troupe)

if(PROJECT_IS_TOP_LEVEL)
  include(cmake/install.cmake)
endif()

if(TROUPE_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
if(TROUPE_TESTS OR TROUPE_FUZZ)
  add_subdirectory(tests/fuzz)
endif()
