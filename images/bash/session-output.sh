# shellcheck shell=bash
# Lets a process substitution finish before a call's result is taken. After `exec > >(tee log)`, the script's
# last lines are still on their way through `tee` when it ends. Bash cannot wait for such a process without
# also waiting for every background job, so the processes that a call leaves get up to a second to end.
#
# shellcheck disable=SC2154 # job.sh sets the variables.

# Whether this call has to wait.
__sandglass_may_redirect=
# The processes that are older than the call, as paths in /proc between spaces.
__sandglass_processes=

__sandglass_watch_processes() {
  [[ $__sandglass_source == *'>('* ]] || builtin return 0
  __sandglass_may_redirect=1
  __sandglass_remember_processes
}

__sandglass_remember_processes() {
  builtin local - __sandglass_path
  builtin set +f
  __sandglass_processes=' '
  for __sandglass_path in /proc/[0-9]*; do
    __sandglass_processes+="$__sandglass_path "
  done
}

# A function from an earlier call, or a sourced file, can redirect without the script's text showing it.
__sandglass_watch_streams() {
  if [[ ! /dev/fd/1 -ef /dev/fd/241 && -p /dev/fd/1 || ! /dev/fd/2 -ef /dev/fd/242 && -p /dev/fd/2 ]]; then
    __sandglass_may_redirect=1
  fi
}

__sandglass_drain() {
  [[ $__sandglass_may_redirect ]] || builtin return 0
  builtin local __sandglass_round
  for ((__sandglass_round = 0; __sandglass_round < 50; __sandglass_round++)); do
    __sandglass_has_new_process || builtin break
    # A pause without a new process: nothing comes from the supervisor while a job runs.
    builtin read -r -t 0.02 -u 243 _
  done
  __sandglass_remember_processes
  __sandglass_may_redirect=
}

__sandglass_has_new_process() {
  builtin local - __sandglass_path
  builtin set +f
  for __sandglass_path in /proc/[0-9]*; do
    [[ " /proc/1 /proc/$$ $__sandglass_processes" == *" $__sandglass_path "* ]] || builtin return 0
  done
  builtin return 1
}
