cmake_minimum_required(VERSION 3.22)
project(troupe VERSION 0.1.0 LANGUAGES CXX)

option(TROUPE_TESTS "Build the tests" ${PROJECT_IS_TOP_LEVEL})
option(TROUPE_WERROR "Treat compiler warnings as errors" OFF)
set(TROUPE_SANITIZE "" CACHE STRING "address or thread, for a build by Clang; see tests/sanitize.sh")
option(TROUPE_UNITY "Compile in batches: quicker from clean, slower after an edit" $ENV{TROUPE_UNITY})

include(cmake/build_time.cmake)
include(cmake/settings.cmake)
include(cmake/packages.cmake)
include(cmake/dependencies.cmake)
if(TROUPE_MISSING)
  troupe_refuse_without("${TROUPE_MISSING}")
endif()
if(TROUPE_SANITIZE)
  include(cmake/sanitizers.cmake)
endif()

# Each library may use those above it, and no others.
troupe_library(config -O1 nlohmann_json::nlohmann_json fmt::fmt utf8proc::utf8proc absl::strings)
troupe_library(learning -O1 troupe_config onednn::onednn OpenMP::OpenMP_CXX ZLIB::ZLIB xxhash::xxhash
               zstd::zstd LibArchive::LibArchive absl::flat_hash_map simdjson::simdjson
               CURL::libcurl OpenSSL::Crypto pugixml::pugixml)
troupe_optimise_part(troupe_learning kernels -O3
  "learning/((base|data|kernels|layers|optimizers|scoring|tables|net/losses|net/metrics)/.*|net/[^/]*|storage/table_.*)$")
troupe_library(messages -O2 troupe_learning caf::core)
troupe_library(actors -O2 troupe_messages caf::io spdlog::spdlog OpenSSL::SSL Threads::Threads)
troupe_library(library -O1 troupe_actors prometheus::core microhttpd::microhttpd gnutls::gnutls)
troupe_optimise_part(troupe_library ranks -O2 "library/(ranks|serving)/")
troupe_optimise_part(troupe_library c_api -O2 "library/c_api/")
set_property(SOURCE library/version.cpp PROPERTY COMPILE_DEFINITIONS
             TROUPE_VERSION="${PROJECT_VERSION}")
include(GNUInstallDirs)
set_property(SOURCE learning/data/arrow/reader_pool.cpp PROPERTY COMPILE_DEFINITIONS
             TROUPE_PROGRAM_FOLDER="${CMAKE_INSTALL_FULL_BINDIR}")
include(cmake/dashboard.cmake)

# What a user's program links. It passes on no internal header, and none of their dependencies.
add_library(troupe_public INTERFACE)
add_library(troupe::troupe ALIAS troupe_public)
target_include_directories(troupe_public INTERFACE $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>)
target_compile_features(troupe_public INTERFACE cxx_std_20)
target_link_libraries(troupe_public INTERFACE $<LINK_ONLY:troupe_library>)

# The same with CAF, for a program that includes <troupe/actors.hpp>.
add_library(troupe_public_actors INTERFACE)
add_library(troupe::actors ALIAS troupe_public_actors)
target_link_libraries(troupe_public_actors INTERFACE troupe_public caf::io caf::core Threads::Threads)

if(PROJECT_IS_TOP_LEVEL)
  add_subdirectory(apps)
else()
  add_subdirectory(apps EXCLUDE_FROM_ALL)
endif()

foreach(library config learning learning_kernels messages actors library library_ranks library_c_api)
  troupe_batch(troupe_${library} nlohmann/json.hpp)
endforeach()

if(PROJECT_IS_TOP_LEVEL)
  include(cmake/python.cmake)
  include(cmake/install.cmake)
endif()

if(TROUPE_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
