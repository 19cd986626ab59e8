#!/usr/bin/env bash
# Installs what is missing, builds the parsers with libFuzzer, ASan and UBSan, and fuzzes them.
#
#   tests/fuzz/run.sh [SECONDS] [TARGET...]  each for that long (60), adding to its corpus
#   tests/fuzz/run.sh --fixed [TARGET...]    a few thousand runs each, from the seeds and a fixed seed
#
# Without names, all targets run, one at a time on each core. Corpora, logs and findings are kept in
# build-fuzz/, or with --fixed in build-address/, which tests/sanitize.sh has mostly built already.
set -euo pipefail

root=$(dirname "$(dirname "$(dirname "$(realpath "${BASH_SOURCE[0]}")")")")
# shellcheck source=cmake/packages.sh
source "$root/cmake/packages.sh"
install_packages "${build_packages[@]}" "${unit_test_packages[@]}" "${sanitizer_packages[@]}"

scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

preset=fuzz
corpora=$root/build-fuzz/corpus
limits=(-max_total_time=60)
if [[ ${1:-} == --fixed ]]; then
  preset=address
  corpora=$scratch/corpus
  limits=(-seed=1 -runs=5000)
  shift
elif [[ ${1:-} =~ ^[1-9][0-9]*$ ]]; then
  limits=("-max_total_time=$1")
  shift
fi

build=$root/build-$preset
cmake -S "$root" --preset "$preset" --log-level=WARNING "-DTROUPE_UNITY=$TROUPE_UNITY"
cmake --build "$build" --target troupe_fuzz
fuzzer=$build/tests/fuzz/troupe_fuzz

known=$("$fuzzer" --list)
targets=("$@")
((${#targets[@]} > 0)) || mapfile -t targets <<<"$known"
for target in "${targets[@]}"; do
  if ! grep -qxF -- "$target" <<<"$known"; then
    echo "There is no target \"$target\". Choose from: ${known//$'\n'/ }" >&2
    exit 2
  fi
done

# Leaves the file TARGET.failed in the scratch folder if it finds something.
fuzz() {
  local target=$1 log=$build/$1.log
  mkdir -p "$corpora/$target"
  if TMPDIR=$scratch "$fuzzer" "--target=$target" "--seeds=$corpora/$target" "${limits[@]}" \
    -timeout=20 "-artifact_prefix=$build/findings/$target-" "$corpora/$target" >"$log" 2>&1; then
    echo "$target: $(tail -n 1 "$log")"
  else
    touch "$scratch/$target.failed"
  fi
}

mkdir -p "$build/findings"
for target in "${targets[@]}"; do
  while (($(jobs -rp | wc -l) >= $(nproc))); do wait -n || true; done
  fuzz "$target" &
done
wait

failed=()
for target in "${targets[@]}"; do
  [[ -e $scratch/$target.failed ]] || continue
  grep -v '^#[0-9]' "$build/$target.log" >&2
  failed+=("$target")
done

if ((${#failed[@]} > 0)); then
  printf 'Failed: %s\n' "${failed[@]}" >&2
  echo "To replay a finding: $fuzzer --target=NAME $build/findings/FILE" >&2
  exit 1
fi
