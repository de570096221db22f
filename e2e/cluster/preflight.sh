# Says what this machine lacks before anything is started.
# shellcheck shell=bash

# usage: preflight PORT...
preflight() {
  local controller port
  case $SANDGLASS_HOME/ in
    /run/* | /var/lib/* | /var/log/*) die "the node mounts its own /run, /var/lib and /var/log: set SANDGLASS_HOME to a folder elsewhere" ;;
  esac
  [[ $(stat -f -c %T "$SANDGLASS_HOME") != overlayfs ]] ||
    die "$SANDGLASS_HOME is on overlayfs, where containerd cannot keep images: set SANDGLASS_HOME to a folder on a disk"
  unshare --mount --net --pid --uts --cgroup --fork true 2>/dev/null ||
    die "root cannot make namespaces here: use a virtual machine or a privileged container, or another cluster with --context"
  [[ -w /sys/fs/cgroup ]] || die "/sys/fs/cgroup is read-only: use a virtual machine or a privileged container"
  for controller in cpu cpuset io memory pids; do
    if cgroup_v2; then grep -qw $controller /sys/fs/cgroup/cgroup.controllers; else grep -qw "${controller/io/blkio}" /proc/self/cgroup; fi ||
      die "the $controller cgroup controller is off: add cgroup_enable=$controller to the kernel's command line"
  done
  grep -qw overlay /proc/filesystems || modprobe overlay || die "the kernel has no overlay file system"
  [[ -e /proc/sys/net/bridge ]] || modprobe br_netfilter ||
    die "the kernel has no br_netfilter, which Services and NetworkPolicy need"
  unshare --net nft add table inet probe || die "the kernel has no nftables, which NetworkPolicy needs"
  for port; do
    [[ -z $(ss -Hltn "sport = :$port") ]] ||
      die "port $port is in use: free it, or set SANDGLASS_PORT (gateway) or SANDGLASS_API_PORT (Kubernetes) to another"
  done
}
