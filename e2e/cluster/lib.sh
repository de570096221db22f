# Shared by the scripts in this folder.
# shellcheck shell=bash

# Tools and state live outside the checkout, so every clone finds the same cluster and caches.
export SANDGLASS_HOME=${SANDGLASS_HOME:-${XDG_CACHE_HOME:-$HOME/.cache}/sandglass}
export PATH=$SANDGLASS_HOME/bin:$PATH:/usr/sbin:/sbin

say() { echo "    $*" >&2; }

die() {
  echo "error: $*" >&2
  exit 1
}

has() { command -v "$1" >/dev/null; }

# usage: await SECONDS COMMAND...    Fails if the command has not succeeded in that time.
await() {
  local deadline=$((SECONDS + $1))
  until "${@:2}" >/dev/null 2>&1; do
    ((SECONDS < deadline)) || return 1
    sleep 0.2
  done
}

cgroup_v2() { [[ -e /sys/fs/cgroup/cgroup.controllers ]]; }

# Prints the folder that holds the CNI reference plugins. Distributions disagree about it.
cni_plugins() {
  local folder
  for folder in /usr/lib/cni /usr/libexec/cni /opt/cni/bin; do
    if [[ -x $folder/bridge ]]; then
      echo "$folder"
      return
    fi
  done
  return 1
}
