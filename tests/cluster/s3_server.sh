# shellcheck shell=bash
# How to get the S3 server that the tests start. Other scripts source this.

: "${TROUPE_S3_PREFIX:=${XDG_CACHE_HOME:-${HOME:-/nonexistent}/.cache}/troupe/s3}"
export TROUPE_S3_PREFIX

# Conditional writes are recent in MinIO.
install_s3_server() {
  [[ -x $TROUPE_S3_PREFIX/bin/minio ]] || install_from_conda "$TROUPE_S3_PREFIX" 'minio-server>=2025'
}
