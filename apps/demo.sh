#!/usr/bin/env bash
# Installs what is missing, builds build/troupe and trains on Fashion-MNIST over two processes.
# Arguments go to `troupe run`, as in: apps/demo.sh --set train.epochs=1
# It replaces the run in runs/demo, or in the folder that TROUPE_DEMO_OUT names.
set -euo pipefail

root=$(dirname "$(dirname "$(realpath "${BASH_SOURCE[0]}")")")
# shellcheck source=cmake/packages.sh
source "$root/cmake/packages.sh"
install_packages "${build_packages[@]}" "${data_packages[@]}"
install_arrow || echo "Going on without it, so Parquet and Arrow files cannot be read." >&2

options=(-DCMAKE_BUILD_TYPE=Release)
if ! is_installed libgtest-dev || ! is_installed libgmock-dev ||
  ! is_installed librapidcheck-dev; then
  options+=(-DTROUPE_TESTS=OFF)
fi
echo "Building $root/build/troupe" >&2
cmake -S "$root" -B "$root/build" --log-level=WARNING "${options[@]}" >&2
cmake --build "$root/build" --target troupe troupe_shared >&2

exec "$root/build/troupe" run "$root/config/examples/fashion-mlp.json" \
  --out "${TROUPE_DEMO_OUT:-$root/runs/demo}" --fresh "$@"
