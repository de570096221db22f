# What a kubelet needs of the kernel, set up in a node's own mount namespace.
# shellcheck shell=bash

# The kubelet insists on some machine-wide settings. It gets private copies.
kernel_settings() {
  local tree setting
  for tree in vm kernel; do mount --bind -o ro /proc/sys/$tree /proc/sys/$tree; done
  for setting in vm/overcommit_memory=1 vm/panic_on_oom=0 kernel/panic=10 kernel/panic_on_oops=1; do
    echo "${setting#*=}" >"/run/${setting//\//.}"
    mount --bind "/run/${setting//\//.}" "/proc/sys/${setting%=*}"
  done
}

# Mounted again, so that the kubelet's tree hangs below the cluster's own cgroup.
cgroups() {
  local controllers controller
  if cgroup_v2; then
    mount -t sysfs sysfs /sys
    mount -t cgroup2 cgroup2 /sys/fs/cgroup
    mkdir /sys/fs/cgroup/init
    echo 0 >/sys/fs/cgroup/init/cgroup.procs
    echo '+cpu +cpuset +io +memory +pids' >/sys/fs/cgroup/cgroup.subtree_control
    return
  fi
  mount -t sysfs sysfs /sys
  mount -t tmpfs tmpfs /sys/fs/cgroup
  while IFS=: read -r _ controllers _; do
    [[ -n $controllers ]] || continue
    mkdir "/sys/fs/cgroup/${controllers#name=}"
    mount -t cgroup -o "${controllers/#name=/none,name=}" cgroup "/sys/fs/cgroup/${controllers#name=}"
    if [[ $controllers == *,* ]]; then
      for controller in ${controllers//,/ }; do ln -s "$controllers" "/sys/fs/cgroup/$controller"; done
    fi
  done </proc/self/cgroup
  # The node's own programs together weigh as much as all Pods. Left at the top, each of their threads would weigh
  # as much as a core's worth of Pods, and a burst of Pod starts would stall the running sandboxes for seconds.
  mkdir /sys/fs/cgroup/cpu/init
  echo $((1024 * $(nproc))) >/sys/fs/cgroup/cpu/init/cpu.shares
  echo 0 >/sys/fs/cgroup/cpu/init/cgroup.procs
}

# usage: as_control_plane COMMAND...
# A real control plane has cores of its own. Here it gets eight times the weight of all Pods instead, so that a
# request to the API server does not wait while containerd starts a Pod.
as_control_plane() {
  local group=/sys/fs/cgroup/cpu/control-plane
  if ! cgroup_v2; then
    mkdir -p $group
    echo $((8 * 1024 * $(nproc))) >$group/cpu.shares
    echo 0 >$group/cgroup.procs
  fi
  exec "$@"
}
