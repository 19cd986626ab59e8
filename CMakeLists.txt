cmake_minimum_required(VERSION 3.22)
project(troupe VERSION 0.1.0 LANGUAGES CXX)

option(TROUPE_TESTS "Build the tests" ${PROJECT_IS_TOP_LEVEL})
option(TROUPE_WERROR "Treat compiler warnings as errors" OFF)
option(TROUPE_SANITIZE "Build with AddressSanitizer and UndefinedBehaviorSanitizer" OFF)

include(cmake/settings.cmake)
include(cmake/dependencies.cmake)

# Each library may use those above it, and no others.
troupe_library(config nlohmann_json::nlohmann_json fmt::fmt)
troupe_library(learning troupe_config DNNL::dnnl OpenMP::OpenMP_CXX ZLIB::ZLIB xxhash::xxhash)
troupe_library(messages troupe_learning caf::core)
troupe_library(actors troupe_messages caf::io spdlog::spdlog OpenSSL::SSL Threads::Threads)
set_property(SOURCE actors/api/version.cpp PROPERTY COMPILE_DEFINITIONS
             TROUPE_VERSION="${PROJECT_VERSION}")

add_subdirectory(apps)

if(TROUPE_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
