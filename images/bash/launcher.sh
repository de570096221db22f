# shellcheck shell=bash
# Runs the caller's script in a Bash that started before the call.
#
# The Runner's command is `bash /sandglass/code/main.sh` with this file as BASH_ENV. Bash reads it before it
# opens the script, so it can wait here for the job and then simply return. The script is never sourced:
# $0, BASH_SOURCE, `return`, traps and `set -x` are exactly those of a fresh Bash.
#
# The script shares this shell, so every name here starts with __sandglass and is unset at the end.

# Fills the __sandglass_* variables from the job. docs/launchers.md has the format.
__sandglass_read_job() {
  local field
  while IFS= read -r -d '' field; do
    case $field in
      mode=*) __sandglass_mode=${field#*=} ;;
      entry=*) __sandglass_entry=${field#*=} ;;
      stdin=*) __sandglass_stdin=${field#*=} ;;
      variables=*) __sandglass_variables=${field#*=} ;;
      env=*) __sandglass_environment+=("${field#*=}") ;;
    esac
  done </sandglass/job
}

# Does what `bash -n` does, in a subshell that is forked ahead of the call.
__sandglass_check() {
  local entry source
  IFS= read -r -d '' entry || return
  IFS= read -r -d '' source <"$entry"
  # The script may turn this on as it runs, and nothing runs here.
  shopt -s extglob
  # After `set -n` a shell parses and never executes again, so only its exit status can tell the result.
  eval "set -n"$'\n'"$source"
}

# Reports the syntax errors. The subshell's own messages name this file, so a new Bash words them.
__sandglass_diagnose() {
  local errors line
  errors=$(bash -O extglob -n "$__sandglass_entry" 2>&1) && return
  printf '%s\n' "$errors" >&2
  while IFS= read -r line; do
    # Bash follows a message with the line itself, in quotes.
    if [[ ${line#"$__sandglass_entry"} =~ ^:\ line\ ([0-9]+):\ ([^\`].*) ]]; then
      printf 'diagnostic %s 0 %.1000s\n' "${BASH_REMATCH[1]}" "${BASH_REMATCH[2]}" >&4
    fi
  done <<<"$errors"
  [[ $errors == *": line "* ]] || echo "diagnostic 0 0 Bash cannot read the script" >&4
  exit 2
}

# Sets the caller's variables. They are not exported, as a large one would stop any command from starting.
__sandglass_set_variables() {
  local __sandglass_file=/tmp/.variables __sandglass_name
  # Through a file, because Bash reads a pipe with one system call for each byte.
  jq --raw-output0 --from-file /opt/sandglass/variables.jq "$1" &>"$__sandglass_file"
  {
    IFS= read -r -d '' __sandglass_name
    [[ $__sandglass_name == valid ]] || __sandglass_reject "$__sandglass_name"
    while IFS= read -r -d '' __sandglass_name; do
      if [[ $__sandglass_name == __sandglass* ]] || declare -p "$__sandglass_name" &>/dev/null; then
        __sandglass_reject "\"$__sandglass_name\" cannot be a variable in Bash: the shell already has one so named"
      fi
      IFS= read -r -d '' "${__sandglass_name?}"
    done
  } <"$__sandglass_file"
  rm "$__sandglass_file"
}

__sandglass_reject() {
  printf 'rejected %.1000s\n' "${1//$'\n'/ }" >&4
  exit 1
}

# Waits for a job that parses and is to be run. Any other ends here.
__sandglass_wait() {
  local checker request
  exec {request}> >(__sandglass_check &>/dev/null)
  checker=$!
  echo ready >&4
  read -r -u 3 || exit
  __sandglass_read_job
  if [[ $__sandglass_mode == session ]]; then
    exec {request}>&-
    # Its end would otherwise interrupt a system call of the first job.
    wait "$checker"
    return 0
  fi
  printf '%s\0' "$__sandglass_entry" >&"$request"
  exec {request}>&-
  wait "$checker" || __sandglass_diagnose
  [[ $__sandglass_mode == run ]] || exit 0
}

unset BASH_ENV
__sandglass_environment=()
if [[ -v __sandglass_restarted ]]; then
  __sandglass_read_job
else
  __sandglass_wait
  # `nproc` answers with this. It would otherwise count the node's processors.
  export OMP_NUM_THREADS=$SANDGLASS_CPUS
  if [[ $__sandglass_mode == session ]]; then
    # shellcheck source=/dev/null
    source /opt/sandglass/session.sh
  elif [[ $__sandglass_entry != "$0" ]]; then
    __sandglass_restarted=1 BASH_ENV=${BASH_SOURCE[0]} exec bash "$__sandglass_entry"
  fi
fi
if [[ -v __sandglass_variables ]]; then
  __sandglass_set_variables "$__sandglass_variables"
fi
if ((${#__sandglass_environment[@]} > 0)); then
  export "${__sandglass_environment[@]}"
fi

exec 3<&- 4>&-
unset -v "${!__sandglass_@}"
unset -f __sandglass_{read_job,check,diagnose,set_variables,reject,wait}
SECONDS=0
