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

# provide PREFIX MODULES PACKAGE...: installs the packages, unless its Python has the modules.
provide() {
  local prefix=$1 modules=$2 action=create
  shift 2
  if [ -x "$prefix/bin/python" ] && "$prefix/bin/python" -c '
import importlib.util, sys
sys.exit(not all(map(importlib.util.find_spec, sys.argv[1].split())))' "$modules"; then
    return
  fi
  if ! command -v micromamba >/dev/null; then
    echo "$0: installing the peers needs micromamba, which is a single program. Put it on your" >&2
    echo "PATH as the Mamba user guide says under \"Micromamba Installation\", or make" >&2
    echo "$prefix a Python environment that has: $*" >&2
    exit 2
  fi
  echo "Installing from conda-forge in $prefix: $*" >&2
  # Creating would empty an environment that is already there.
  [ ! -d "$prefix/conda-meta" ] || action=install
  micromamba "$action" --yes --prefix "$prefix" --override-channels --channel conda-forge "$@" >&2
}

# On an AMD processor with AVX-512, MKL multiplies at half the speed of OpenBLAS.
if grep -q GenuineIntel /proc/cpuinfo; then
  torch=('pytorch>=2.13=cpu_mkl*')
else
  torch=('pytorch>=2.13=cpu_generic*' 'libblas=*=*openblas')
fi
provide "$peers" 'torch safetensors numpy sklearn xgboost matplotlib' \
  "${torch[@]}" safetensors numpy scikit-learn xgboost matplotlib-base

if [ "$(basename -- "$script")" = untuned.py ]; then
  provide "$peers" 'lightgbm pandas' lightgbm pandas
fi

# Vowpal Wabbit lives apart, since its package would hold PyTorch back at an old version. It needs
# a part of setuptools that version 80 dropped. JAX lives apart too, with its own libraries.
if [[ $(basename -- "$script") =~ ^(performance|training)\.py$ ]]; then
  provide "$peers/envs/vowpal-wabbit" 'vowpalwabbit sklearn' \
    vowpalwabbit scikit-learn 'setuptools<80'
  provide "$peers/envs/jax" jax jax 'jaxlib=*=cpu*'
fi

if [ "$(basename -- "$script")" = performance.py ]; then
  provide "$peers/envs/serving" 'onnxruntime onnx uvicorn uvloop httptools orjson xxhash safetensors' \
    'onnxruntime=*=*cpu*' onnx uvicorn uvloop httptools orjson python-xxhash safetensors
fi

# These override OpenBLAS's own choice of kernels, which can make a peer much slower.
unset OPENBLAS_CORETYPE OPENBLAS_L2_SIZE
exec "$peers/bin/python" -B "$script" "$@"
