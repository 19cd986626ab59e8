#!/usr/bin/env bash
# Lets Troupe read Parquet and Arrow files. It is installed as troupe-install-arrow.
#
# Unless the system has Apache Arrow, this gets it from conda-forge with micromamba. It then builds
# troupe-arrow-reader, with cmake and g++. Both go in TROUPE_ARROW_PREFIX, where Troupe looks. That is
# troupe/arrow in your cache folder unless you set it.
set -euo pipefail

source=$(dirname "$(realpath "${BASH_SOURCE[0]}")")
# shellcheck source=apps/arrow_reader/arrow.sh
source "$source/arrow.sh"
install_arrow

build=$(mktemp -d)
trap 'rm -rf "$build"' EXIT
cmake -S "$source" -B "$build" --log-level=WARNING
cmake --build "$build"
cmake --install "$build" --prefix "$TROUPE_ARROW_PREFIX"
