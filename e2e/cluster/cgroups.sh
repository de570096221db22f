# The cgroup that holds every process of the cluster. It is how `down` knows what is ours: a
# process id in a file may have been reused, but membership cannot be mistaken.
# Its leaves are `node` and `second`, each of which a node sees as its root, and `outside`.
# shellcheck shell=bash

cgroup_name=sandglass-$(cksum <<<"$SANDGLASS_HOME" | cut -d' ' -f1)
cgroup_list=$SANDGLASS_HOME/cluster/cgroups

# One folder for v2, at the top, since a cgroup that has processes cannot hand controllers down.
# One for each hierarchy of v1, below the caller's own, so the caller's limits still hold.
cgroup_paths() {
  local controllers path
  if cgroup_v2; then
    echo "/sys/fs/cgroup/$cgroup_name"
    return
  fi
  while IFS=: read -r _ controllers path; do
    [[ -z $controllers ]] || echo "/sys/fs/cgroup/${controllers#name=}${path%/}/$cgroup_name"
  done </proc/self/cgroup
}

cgroups_create() {
  local group level setting
  cgroup_paths >"$cgroup_list"
  while read -r group; do
    mkdir -p "$group"
    if cgroup_v2; then
      for level in "${group%/*}" "$group"; do echo '+cpu +cpuset +io +memory +pids' >"$level/cgroup.subtree_control"; done
    elif [[ -e $group/cpuset.cpus ]]; then
      for setting in cpuset.cpus cpuset.mems; do cat "${group%/*}/$setting" >"$group/$setting"; done
      echo 1 >"$group/cgroup.clone_children"
    fi
    # Four times a process's weight, so that probes and leases hold while a build runs alongside.
    if [[ -e $group/cpu.weight ]]; then echo 400 >"$group/cpu.weight"; fi
    if [[ -e $group/cpu.shares ]]; then echo 4096 >"$group/cpu.shares"; fi
  done <"$cgroup_list"
}

# usage: cgroups_join LEAF
cgroups_join() {
  local group
  while read -r group; do
    [[ -d $group/$1 ]] || mkdir -p "$group/$1"
    echo 0 >"$group/$1/cgroup.procs"
  done <"$cgroup_list"
}

# usage: processes_in FOLDER
# The cgroup of a Pod that is ending can vanish while it is read, and then has no process to list.
processes_in() { find "$1" -name cgroup.procs -exec cat {} + 2>/dev/null || true; }

cgroups_members() {
  local group
  while read -r group; do processes_in "$group"; done <"$cgroup_list" | sort -u
}

# Kills what is in the cgroups and removes them. The kernel refuses to remove one that still has
# a process, so success proves that none is left.
# usage: cgroups_remove [LEAF]
cgroups_remove() {
  local group status=0
  while read -r group; do
    [[ $group == */"$cgroup_name" ]] || continue
    group+=${1:+/$1}
    [[ -d $group ]] || continue
    # A frozen process does not die.
    find "$group" -name freezer.state -exec sh -c 'echo THAWED >"$1"' - {} \;
    xargs -r kill -KILL < <(processes_in "$group")
    find "$group" -depth -type d -delete || status=1
  done <"$cgroup_list"
  return $status
}
