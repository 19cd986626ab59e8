# Makes the build take Debian's packages, and say which to install.

# A conda environment has its own fmt, Abseil and OpenSSL, which do not fit Debian's other libraries.
# CMake would find them beside any folder on the PATH, and by what conda's activation sets.
if(PROJECT_IS_TOP_LEVEL)
  set(CMAKE_FIND_USE_SYSTEM_ENVIRONMENT_PATH OFF)
  if(DEFINED ENV{CONDA_PREFIX})
    list(APPEND CMAKE_IGNORE_PREFIX_PATH $ENV{CONDA_PREFIX})
    unset(ENV{CMAKE_PREFIX_PATH})
    unset(ENV{PKG_CONFIG_PATH})
  endif()
endif()

file(READ ${CMAKE_CURRENT_LIST_DIR}/packages.sh package_lists)
string(REGEX MATCH "build_packages=\\([^)]*" build_packages "${package_lists}")
string(REGEX MATCHALL "[a-z0-9-]+-dev" TROUPE_DEBIAN_PACKAGES "${build_packages}")

function(troupe_refuse_without missing)
  list(JOIN TROUPE_DEBIAN_PACKAGES " " packages)
  # CMake does not wrap a line that begins with a space.
  message(FATAL_ERROR "Troupe needs ${missing}. On Debian 12, this installs all that it needs:\n"
                      " sudo apt-get install ${packages}")
endfunction()
