#!/usr/bin/env bash
# Pre-trains a stack of three RBMs on Fashion-MNIST, unrolls it into an autoencoder, and fine-tunes
# that. Run again, it goes on from where it was.
#
#   apps/examples/rbm_autoencoder.sh OUT [OPTION...]
#
# Each run gets a folder in OUT, and the options, such as --set cluster.nodes=2. TROUPE names the
# binary, which is otherwise build/troupe, or the one on the PATH.
set -euo pipefail

if (($# == 0)) || [[ $1 == -* ]]; then
  echo "usage: $0 OUT [OPTION...]" >&2
  exit 2
fi
out=$1
shift
root=$(realpath "$(dirname "${BASH_SOURCE[0]}")/../..")
troupe=${TROUPE:-$(command -v "$root/build/troupe" || echo troupe)}

# A run's model holds the layers below its RBM too, so the next needs only that one file.
start=()
for job in rbm1 rbm2 rbm3 autoencoder; do
  echo "== $job"
  "$troupe" run "$root/config/examples/fashion-$job.json" --out "$out/$job" "${start[@]}" "$@"
  start=(--set "train.init_from=$out/$job/model.safetensors")
done
