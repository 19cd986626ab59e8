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

# Installs Arrow and any named packages from conda-forge in TROUPE_ARROW_PREFIX, if they are missing.
# shellcheck disable=SC2120  # Only the tests need more than Arrow.
install_arrow() {
  local package missing=() action=create
  has_arrow || missing+=(libparquet)
  for package in "$@"; do
    compgen -G "$TROUPE_ARROW_PREFIX/conda-meta/$package-[0-9]*" >/dev/null || missing+=("$package")
  done
  ((${#missing[@]} > 0)) || return 0

  if ! command -v micromamba >/dev/null; then
    echo "There is no micromamba here to install ${missing[*]} from conda-forge." >&2
    return 1
  fi
  echo "Installing with micromamba in $TROUPE_ARROW_PREFIX: ${missing[*]}" >&2
  [[ ! -d $TROUPE_ARROW_PREFIX/conda-meta ]] || action=install
  micromamba "$action" --yes --quiet --no-pyc --prefix "$TROUPE_ARROW_PREFIX" --override-channels \
    --channel conda-forge libparquet=24 "${missing[@]}" >&2
}
