# shellcheck shell=bash
# Runs job after job in this one shell. launcher.sh sources it for a session's first job, and it never returns.
#
# Each script is sourced, so `exit`, `set -e` and an interrupt would end the shell and its variables. Instead,
# each starts an unwinding: under extdebug, a DEBUG trap that gives 2 makes a function or sourced file return.
#
# shellcheck disable=SC2154 # launcher.sh reads the job's fields into variables.

# Ends the script with status $1, unless it is already over.
__sandglass_stop() {
  [[ -v __sandglass_running && ! -v __sandglass_stopped ]] || return 0
  __sandglass_stopped=$1
  set +e
  shopt -s extdebug
  trap '__sandglass_unwind' DEBUG
}

__sandglass_unwind() {
  ((${#BASH_SOURCE[@]} <= __sandglass_depth + 1)) || return 2
}

# In a subshell both keep their usual meaning.
exit() {
  { local status=$? && local - && set +x; } 2>/dev/null
  ((BASHPID == $$)) || builtin exit "${1-$status}"
  [[ ${1-$status} =~ ^-?[0-9]+$ ]] || set -- 2
  __sandglass_stop $((${1-$status} & 255))
}

__sandglass_on_error() {
  if [[ $- == *e* ]] && ((BASHPID == $$)); then __sandglass_stop "$1"; fi
}

# Whether the script surely parses. Nothing runs, as `return` comes first.
__sandglass_parses() {
  eval "return 0; { $1"$'\n}'
} 2>/dev/null

# Reports syntax errors, and fails if there are any. Most scripts are cleared without a fork.
__sandglass_check() {
  local source
  IFS= read -r -d '' source <"$__sandglass_entry"
  # An error inside a substitution ends the shell that parses it. Such a script forks anyway.
  if [[ $source == *[\$\<\>]\(* ]]; then
    (__sandglass_parses "$source") && return
  else
    __sandglass_parses "$source" && return
  fi
  (__sandglass_diagnose) 4>&254
}

# Unlike the launcher's, this lets a variable replace one from an earlier call.
__sandglass_set_variables() {
  local __sandglass_fields __sandglass_index __sandglass_name __sandglass_problem=
  mapfile -d '' __sandglass_fields < <(/usr/bin/jq --raw-output0 --from-file /opt/sandglass/variables.jq "$1" 2>&1)
  [[ ${__sandglass_fields[0]} == valid ]] || __sandglass_problem=${__sandglass_fields[0]}
  for ((__sandglass_index = 1; __sandglass_index < ${#__sandglass_fields[@]}; __sandglass_index += 2)); do
    __sandglass_name=${__sandglass_fields[__sandglass_index]}
    if [[ $__sandglass_name == __sandglass* || $__sandglass_own == *" $__sandglass_name "* ]] ||
      [[ ${!__sandglass_name+${!__sandglass_name@a}} == *r* ]]; then
      __sandglass_problem="\"$__sandglass_name\" cannot be a variable in Bash: the shell already has one of that name"
    fi
  done
  if [[ $__sandglass_problem ]]; then
    printf 'rejected %.1000s\n' "${__sandglass_problem//$'\n'/ }" >&254
    return 1
  fi
  for ((__sandglass_index = 1; __sandglass_index < ${#__sandglass_fields[@]}; __sandglass_index += 2)); do
    unset -v "${__sandglass_fields[__sandglass_index]}"
    printf -v "${__sandglass_fields[__sandglass_index]}" %s "${__sandglass_fields[__sandglass_index + 1]}"
  done
}

# Gets the shell ready for the job that was read, or fails with the job's status.
__sandglass_prepare() {
  __sandglass_check || return
  if [[ -v __sandglass_variables ]]; then
    __sandglass_set_variables "$__sandglass_variables" || return
  fi
  if ((${#__sandglass_environment[@]} > 0)); then
    export "${__sandglass_environment[@]}"
  fi
}

# Reports the job's end, and returns when the next has been read.
__sandglass_next() {
  printf 'exit %s\n' "${__sandglass_stopped-$__sandglass_status}" >&254
  unset -v __sandglass_stopped __sandglass_variables
  __sandglass_environment=()
  TMOUT=0 read -r -u 253 _ || builtin exit
  __sandglass_read_job
}

# Out of the way of the descriptors that scripts choose. The copies undo a script's `exec >file`.
exec 251>&1 252>&2 253<&3 254>&4 3<&- 4>&-
__sandglass_depth=${#BASH_SOURCE[@]}
# The names of the variables that the shell has of itself.
__sandglass_own=
eval '__sandglass_own=" _' "\${!"{A..Z}"*}" '"'

while :; do
  trap '__sandglass_stop 130' INT
  if __sandglass_prepare; then
    set -E
    trap '{ __sandglass_on_error $?; } 2>/dev/null' ERR
    __sandglass_running=1
    # Not in a function, where `declare` would make locals. The loop takes a stray `break`.
    # shellcheck disable=SC1090,SC2043
    for _ in once; do
      source "$__sandglass_entry" <"$__sandglass_stdin" >&251 2>&252 251>&- 252>&- 253<&- 254>&-
    done
    {
      __sandglass_status=$?
      set +euvx
    } 2>/dev/null
    unset -v __sandglass_running
    trap - DEBUG ERR
    shopt -u extdebug
  else
    __sandglass_status=$?
  fi
  __sandglass_next
done
