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
{ install_arrow && install_python; } &
arrow=$!
install_packages "${build_packages[@]}" "${test_packages[@]}"
if ! wait "$arrow"; then
  # Where micromamba is, CI must not pass by skipping those tests.
  [[ ${CI:-} != true ]] || ! command -v micromamba >/dev/null || exit 1
  echo "Going on without it, so the tests of Parquet and Arrow files are skipped." >&2
fi

werror=OFF
[[ ${CI:-} != true ]] || werror=ON
cmake -S "$root" -B "$root/build" -DCMAKE_BUILD_TYPE=Release -DTROUPE_TESTS=ON \
  "-DTROUPE_UNITY=$TROUPE_UNITY" "-DTROUPE_WERROR=$werror"
cmake --build "$root/build"
exec ctest --test-dir "$root/build" --output-on-failure --no-tests=error "$@"
