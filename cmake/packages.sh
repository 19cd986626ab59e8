#!/usr/bin/env bash
# Installs the Debian 12 packages that building Troupe needs. Other scripts source this instead, for
# its lists and functions.

# shellcheck disable=SC2034  # The scripts that source this file use the lists.
{
  build_packages=(
    g++ cmake ninja-build ccache libcaf-dev libssl-dev nlohmann-json3-dev libfmt-dev libspdlog-dev
    libcli11-dev libdnnl-dev libxxhash-dev zlib1g-dev libzstd-dev libabsl-dev
    libcurl4-openssl-dev libncurses-dev prometheus-cpp-dev libmicrohttpd-dev libarchive-dev libutf8proc-dev
    libsimdjson-dev libgnutls28-dev libpugixml-dev
  )
  data_packages=(dataset-fashion-mnist)
  unit_test_packages=(libgtest-dev libgmock-dev librapidcheck-dev)
  test_packages=("${unit_test_packages[@]}" "${data_packages[@]}" python3 python3-jsonschema iproute2
    nftables openmpi-bin dpkg-dev file chromium openssl)
  # Under systemd, installing it would start a server on every interface. Its tests skip without it.
  [[ -d /run/systemd/system ]] || test_packages+=(prometheus)
  bench_packages=(openmpi-bin libopenmpi-dev pkgconf iproute2 wrk)
  # CMake looks for the OpenMP of whichever compiler it is given.
  sanitizer_packages=(clang lld libclang-rt-dev libomp-dev llvm)
  # clang-tidy cannot parse GCC's omp.h, so it needs LLVM's.
  lint_packages=(clang clang-format clang-tidy libomp-dev shellcheck flake8 mypy eslint git
    "${bench_packages[@]}")
}

# shellcheck source=apps/arrow_reader/arrow.sh
source "$(dirname "${BASH_SOURCE[0]}")/../apps/arrow_reader/arrow.sh"
# shellcheck source=tests/python/environment.sh
source "$(dirname "${BASH_SOURCE[0]}")/../tests/python/environment.sh"
# shellcheck source=tests/cluster/s3_server.sh
source "$(dirname "${BASH_SOURCE[0]}")/../tests/cluster/s3_server.sh"

is_installed() {
  dpkg-query --show --showformat='${db:Status-Status}\n' "$1" 2>/dev/null | grep -qx installed
}

# Installs those of the named packages that are missing, and runs apt only if there are any.
install_packages() {
  if ! command -v dpkg-query >/dev/null; then
    echo "This is not Debian, so nothing is installed. These packages are needed: $*" >&2
    return
  fi

  local package missing=()
  for package in "$@"; do
    is_installed "$package" || missing+=("$package")
  done
  ((${#missing[@]} > 0)) || return 0

  local apt=(env DEBIAN_FRONTEND=noninteractive apt-get -q -o Acquire::Retries=3
    -o DPkg::Lock::Timeout=300)
  if ((EUID != 0)); then
    if ! command -v sudo >/dev/null; then
      echo "There is no sudo here. As root, run: apt-get install ${missing[*]}" >&2
      return 1
    fi
    apt=(sudo "${apt[@]}")
  fi
  echo "Installing with apt: ${missing[*]}" >&2
  # One broken third-party source fails the update, yet Debian's own lists may be fine.
  "${apt[@]}" update >&2 || echo "apt-get update failed; using the package lists at hand" >&2
  "${apt[@]}" install --yes --no-install-recommends "${missing[@]}" >&2
}

# Defaults for CMake. Unlike -G, the variable leaves a folder made with another generator usable.
export CMAKE_GENERATOR=Ninja
# Ninja would run two more compilers than there are cores, and those on CAF code need much memory.
export CMAKE_BUILD_PARALLEL_LEVEL=${CMAKE_BUILD_PARALLEL_LEVEL:-$(nproc)}
export CTEST_PARALLEL_LEVEL=${CTEST_PARALLEL_LEVEL:-$(nproc)}
# These scripts mostly build from clean. While editing, TROUPE_UNITY=OFF recompiles less.
export TROUPE_UNITY=${TROUPE_UNITY:-ON}

[[ ${BASH_SOURCE[0]} != "$0" ]] || install_packages "${build_packages[@]}"
