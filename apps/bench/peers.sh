#!/usr/bin/env bash
# Runs a benchmark script with a Python that has the peers, and installs them first if need be.
set -eu

if [ $# -eq 0 ]; then
  echo "usage: $0 SCRIPT [ARGUMENT...]    for example: $0 training.py --repeats 3" >&2
  echo "The peers are kept in build/peers, or in the folder that TROUPE_PEERS names." >&2
  exit 2
fi

here=$(CDPATH='' cd -- "$(dirname -- "$0")" && pwd)
peers=$(realpath -m -- "${TROUPE_PEERS:-$here/../../build/peers}")
script=$1
shift
[ -f "$script" ] || script=$here/$script
if [ ! -f "$script" ]; then
  echo "$0: there is no script $script" >&2
  exit 2
fi

# Vowpal Wabbit's package needs a part of setuptools that version 80 dropped.
packages=(pytorch-cpu safetensors numpy scikit-learn xgboost vowpalwabbit 'setuptools<80'
  matplotlib-base)

has_peers() {
  [ -x "$peers/bin/python" ] && "$peers/bin/python" -c '
import importlib.util, sys
modules = "torch safetensors numpy sklearn xgboost vowpalwabbit matplotlib".split()
sys.exit(not all(map(importlib.util.find_spec, modules)))'
}

if ! has_peers; then
  if ! command -v micromamba >/dev/null; then
    echo "$0: installing the peers needs micromamba, which is a single program. Put it on your" >&2
    echo "PATH as the Mamba user guide says under \"Micromamba Installation\", or set" >&2
    echo "TROUPE_PEERS to a Python environment that has: ${packages[*]}" >&2
    exit 2
  fi
  echo "Installing from conda-forge in $peers: ${packages[*]}" >&2
  # Creating would empty an environment that is already there.
  if [ -d "$peers/conda-meta" ]; then action=install; else action=create; fi
  micromamba "$action" --yes --prefix "$peers" --override-channels --channel conda-forge \
    "${packages[@]}" >&2
fi

# These override OpenBLAS's own choice of kernels, which can make a peer much slower.
unset OPENBLAS_CORETYPE OPENBLAS_L2_SIZE
exec "$peers/bin/python" -B "$script" "$@"
