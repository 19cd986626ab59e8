#!/usr/bin/env bash
# Installs what is missing, builds Troupe and runs its tests.
#
#   tests/run.sh [CTEST_ARGUMENT...]             all tests, in build/
#   tests/run.sh --sanitize [CTEST_ARGUMENT...]  actor tests with ASan and UBSan, in build-sanitize/
#
# With CI=true, compiler warnings in build/ are errors. docs/testing.md has more settings.
set -euo pipefail

root=$(dirname "$(dirname "$(realpath "${BASH_SOURCE[0]}")")")
# shellcheck source=cmake/packages.sh
source "$root/cmake/packages.sh"
install_packages "${build_packages[@]}" "${test_packages[@]}"

if [[ ${1:-} == --sanitize ]]; then
  shift
  build=$root/build-sanitize
  # Warnings stay warnings here, since the sanitizers make GCC raise false ones.
  options=(-DTROUPE_SANITIZE=ON -DCMAKE_BUILD_TYPE=Sanitize -DCMAKE_CXX_FLAGS_SANITIZE=-O1)
  target=actors_tests
  selection=(-R '^actors')
else
  build=$root/build
  werror=OFF
  [[ ${CI:-} != true ]] || werror=ON
  options=(-DCMAKE_BUILD_TYPE=Release "-DTROUPE_WERROR=$werror")
  target=all
  selection=()
fi

cmake -S "$root" -B "$build" -DTROUPE_TESTS=ON "-DTROUPE_UNITY=$TROUPE_UNITY" "${options[@]}"
cmake --build "$build" --target "$target"
exec ctest --test-dir "$build" --output-on-failure --no-tests=error "${selection[@]}" "$@"
