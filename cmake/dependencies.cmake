# Everything here is a Debian 12 package; cmake/packages.sh names them. The installed CMake
# package reads this file too, perhaps more than once.

find_package(Threads REQUIRED)
find_package(OpenMP REQUIRED)
find_package(ZLIB REQUIRED)
find_package(LibArchive REQUIRED)
find_package(fmt REQUIRED)
find_package(spdlog REQUIRED)
find_package(nlohmann_json REQUIRED)
find_package(dnnl REQUIRED)
find_package(OpenSSL REQUIRED)
find_package(absl REQUIRED)

# Imports a library whose Debian package has no CMake file.
function(troupe_import target library header)
  if(TARGET ${target})
    return()
  endif()
  find_library(TROUPE_${library}_LIBRARY ${library} REQUIRED)
  find_path(TROUPE_${library}_INCLUDE ${header} REQUIRED)
  add_library(${target} UNKNOWN IMPORTED)
  set_target_properties(${target} PROPERTIES
    IMPORTED_LOCATION ${TROUPE_${library}_LIBRARY}
    INTERFACE_INCLUDE_DIRECTORIES ${TROUPE_${library}_INCLUDE})
endfunction()

troupe_import(xxhash::xxhash xxhash xxhash.h)
troupe_import(zstd::zstd zstd zstd.h)
troupe_import(utf8proc::utf8proc utf8proc utf8proc.h)
troupe_import(caf::core caf_core caf/actor_system.hpp)
troupe_import(caf::io caf_io caf/io/middleman.hpp)
troupe_import(microhttpd::microhttpd microhttpd microhttpd.h)
# Its own CMake file would also load CivetWeb and curl, for parts that Troupe does not use.
troupe_import(prometheus::core prometheus-cpp-core prometheus/text_serializer.h)
