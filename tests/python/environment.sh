# shellcheck shell=bash
# How to get the Python that the package's tests run under. Other scripts source this.

: "${TROUPE_PYTHON_PREFIX:=${XDG_CACHE_HOME:-${HOME:-/nonexistent}/.cache}/troupe/python}"
export TROUPE_PYTHON_PREFIX

# It cannot share Arrow's prefix, whose Abseil is too old for PyTorch. MKL would double its size.
python_packages=(python=3.12 pytest numpy scipy pandas polars pyarrow-core libparquet scikit-learn
  tqdm ipykernel 'pytorch>=2.13=cpu_generic*' 'libblas=*=*openblas' pip scikit-build-core auditwheel
  patchelf)

has_python() {
  local package
  for package in "${python_packages[@]}"; do
    compgen -G "$TROUPE_PYTHON_PREFIX/conda-meta/${package%%[=>]*}-[0-9]*" >/dev/null || return 1
  done
}

install_python() {
  has_python || install_from_conda "$TROUPE_PYTHON_PREFIX" "${python_packages[@]}"
}
