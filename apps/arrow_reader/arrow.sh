# shellcheck shell=bash
# How to get Apache Arrow, which Debian 12 lacks. Other scripts source this.

: "${TROUPE_ARROW_PREFIX:=${XDG_CACHE_HOME:-${HOME:-/nonexistent}/.cache}/troupe/arrow}"
export TROUPE_ARROW_PREFIX

has_arrow() {
  local prefix
  for prefix in "$TROUPE_ARROW_PREFIX" /usr/local /usr; do
    grep -sqE 'define ARROW_VERSION_MAJOR (2[4-9]|[3-9][0-9])' "$prefix/include/arrow/util/config.h" &&
      [[ -e $prefix/include/parquet/arrow/reader.h ]] && return
  done
  return 1
}

# install_from_conda PREFIX PACKAGE...
install_from_conda() {
  local prefix=$1 action=create
  shift
  if ! command -v micromamba >/dev/null; then
    echo "There is no micromamba here to install $* from conda-forge." >&2
    return 1
  fi
  echo "Installing with micromamba in $prefix: $*" >&2
  [[ ! -d $prefix/conda-meta ]] || action=install
  micromamba "$action" --yes --quiet --no-pyc --prefix "$prefix" --override-channels \
    --channel conda-forge "$@" >&2
}

install_arrow() {
  has_arrow || install_from_conda "$TROUPE_ARROW_PREFIX" libparquet=24
}
