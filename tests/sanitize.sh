#!/usr/bin/env bash
# Installs what is missing, builds the C++ tests with a sanitizer and runs them.
#
#   tests/sanitize.sh address [CTEST_ARGUMENT...]  AddressSanitizer and UBSan, in build-address/
#   tests/sanitize.sh thread [CTEST_ARGUMENT...]   ThreadSanitizer, in build-thread/
set -euo pipefail

kind=${1:-}
if [[ $kind != address && $kind != thread ]]; then
  echo "Usage: $0 address|thread [CTEST_ARGUMENT...]" >&2
  exit 2
fi
shift

root=$(dirname "$(dirname "$(realpath "${BASH_SOURCE[0]}")")")
# shellcheck source=cmake/packages.sh
source "$root/cmake/packages.sh"
install_packages "${build_packages[@]}" "${unit_test_packages[@]}" "${sanitizer_packages[@]}"

cmake -S "$root" --preset "$kind" --log-level=WARNING "-DTROUPE_UNITY=$TROUPE_UNITY"
cmake --build "$root/build-$kind" --target sanitized_tests
exec ctest --test-dir "$root/build-$kind" --output-on-failure --no-tests=error "$@"
