# Finds what the library links, and lists in TROUPE_MISSING whatever is not there. Each is a Debian
# 12 package; cmake/packages.sh names them. The installed CMake package reads this file too, perhaps
# more than once, so nothing here may be REQUIRED.

set(TROUPE_MISSING "")

foreach(troupe_package Threads OpenMP ZLIB LibArchive fmt spdlog nlohmann_json OpenSSL absl
        simdjson pugixml)
  find_package(${troupe_package} QUIET)
  if(NOT ${troupe_package}_FOUND)
    list(APPEND TROUPE_MISSING ${troupe_package})
  endif()
endforeach()

find_package(CURL 7.87 QUIET)
if(NOT CURL_FOUND)
  list(APPEND TROUPE_MISSING "libcurl 7.87")
endif()

# Imports a library whose Debian package has no CMake file that suits.
function(troupe_import target library header)
  if(TARGET ${target})
    return()
  endif()
  find_library(TROUPE_${library}_LIBRARY ${library})
  find_path(TROUPE_${library}_INCLUDE ${header})
  if(NOT TROUPE_${library}_LIBRARY OR NOT TROUPE_${library}_INCLUDE)
    set(TROUPE_MISSING ${TROUPE_MISSING} ${library} PARENT_SCOPE)
    return()
  endif()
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
troupe_import(gnutls::gnutls gnutls gnutls/gnutls.h)
# Its own CMake file stops with an error if OpenCL is missing, which Troupe does not use.
troupe_import(onednn::onednn dnnl oneapi/dnnl/dnnl.hpp)
# Its own CMake file would also load CivetWeb and curl, for parts that Troupe does not use.
troupe_import(prometheus::core prometheus-cpp-core prometheus/text_serializer.h)

list(JOIN TROUPE_MISSING ", " TROUPE_MISSING)
