cmake_minimum_required(VERSION 3.22)
project(troupe VERSION 0.1.0 LANGUAGES CXX)

option(TROUPE_TESTS "Build the tests" ${PROJECT_IS_TOP_LEVEL})
option(TROUPE_WERROR "Treat compiler warnings as errors" OFF)
option(TROUPE_SANITIZE "Build with AddressSanitizer and UndefinedBehaviorSanitizer" OFF)

include(cmake/settings.cmake)
include(cmake/dependencies.cmake)

# Each library may use those above it, and no others.
troupe_library(config -O1 nlohmann_json::nlohmann_json fmt::fmt)
troupe_library(learning -O1 troupe_config DNNL::dnnl OpenMP::OpenMP_CXX ZLIB::ZLIB xxhash::xxhash
               zstd::zstd absl::flat_hash_map)
file(GLOB kernels CONFIGURE_DEPENDS learning/data/*.cpp learning/kernels/*.cpp learning/layers/*.cpp
     learning/net/*.cpp learning/optimizers/*.cpp learning/tables/*.cpp)
set_property(SOURCE ${kernels} PROPERTY COMPILE_OPTIONS $<$<CONFIG:Release>:-O3>)
troupe_library(messages -O2 troupe_learning caf::core)
troupe_library(actors -O2 troupe_messages caf::io spdlog::spdlog OpenSSL::SSL Threads::Threads)
set_property(SOURCE actors/api/version.cpp PROPERTY COMPILE_DEFINITIONS
             TROUPE_VERSION="${PROJECT_VERSION}")

add_subdirectory(apps)

if(TROUPE_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
