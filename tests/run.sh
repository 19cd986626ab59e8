#!/usr/bin/env bash
# Installs what is missing, builds Troupe in build/ and runs its tests.
#
#   tests/run.sh [CTEST_ARGUMENT...]
#
# With CI=true, compiler warnings are errors. docs/testing.md has more settings.
set -euo pipefail

root=$(dirname "$(dirname "$(realpath "${BASH_SOURCE[0]}")")")
# shellcheck source=cmake/packages.sh
source "$root/cmake/packages.sh"

# without_conda WHAT: where micromamba is, CI must not pass by skipping tests.
without_conda() {
  [[ ${CI:-} != true ]] || ! command -v micromamba >/dev/null || exit 1
  echo "Going on without it, so the tests of $1 are skipped." >&2
}

install_arrow &
arrow=$!
install_packages "${build_packages[@]}" "${unit_test_packages[@]}" python3
wait "$arrow" || without_conda "Parquet and Arrow files"
# What only the tests need is installed during the build.
install_packages "${test_packages[@]}" &
packages=$!
{ install_python && install_s3_server; } &
conda=$!
# A build that fails must not leave them running.
trap wait EXIT

werror=OFF
[[ ${CI:-} != true ]] || werror=ON
cmake -S "$root" -B "$root/build" -DCMAKE_BUILD_TYPE=Release -DTROUPE_TESTS=ON \
  "-DTROUPE_UNITY=$TROUPE_UNITY" "-DTROUPE_WERROR=$werror"
cmake --build "$root/build"
wait "$packages"
wait "$conda" || without_conda "S3, of the Python package, and of Parquet and Arrow files"
exec ctest --test-dir "$root/build" --output-on-failure --no-tests=error "$@"
