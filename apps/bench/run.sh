#!/usr/bin/env bash
# The benchmark: installs the peers, builds Troupe, runs them in turn, and rewrites the tables and
# plots of docs/performance.md. --help lists its options.
set -euo pipefail

root=$(realpath "$(dirname "$(realpath "${BASH_SOURCE[0]}")")/../..")
# shellcheck source=cmake/packages.sh
source "$root/cmake/packages.sh"
install_packages "${build_packages[@]}" "${data_packages[@]}" "${bench_packages[@]}"

cmake -S "$root" -B "$root/build" --log-level=WARNING -DCMAKE_BUILD_TYPE=Release >&2
cmake --build "$root/build" --target python_package ceiling_bench mpi_allreduce_bench >&2
exec "$root/apps/bench/peers.sh" performance.py --build "$root/build" "$@"
