#!/usr/bin/env bash
# Runs the tests' Python, in which `import troupe` gives the package beside the program TROUPE.
#
#   tests/python/python.sh -m pytest tests/python -k pickle
#
# If that Python is not installed it exits with 77, which ctest takes for a skip.
set -euo pipefail

here=$(dirname "$(realpath "${BASH_SOURCE[0]}")")
# shellcheck source=tests/python/environment.sh
source "$here/environment.sh"
if ! has_python; then
  echo "$TROUPE_PYTHON_PREFIX lacks some packages. tests/run.sh installs them with micromamba." >&2
  exit 77
fi

: "${TROUPE:=$(realpath -m "$here/../../build/troupe")}"
export TROUPE PYTHONPATH="${TROUPE%/*}/python" PYTHONNOUSERSITE=1
exec "$TROUPE_PYTHON_PREFIX/bin/python" "$@"
