# shellcheck shell=bash
# Runs the caller's script in a Bash that started before the call.
#
# The Runner's command is `bash /sandglass/code/main.sh` with this file as BASH_ENV. Bash reads it before it
# opens the script, so it can wait here for the job and then simply return. The script is never sourced:
# $0, BASH_SOURCE, `return`, traps and `set -x` are exactly those of a fresh Bash.
#
# The script shares this shell, so every name here starts with __sandglass and is unset at the end.
#
# shellcheck disable=SC2034,SC2154 # The variables are shared with job.sh.

# shellcheck source=/dev/null
source /opt/sandglass/job.sh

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
  __sandglass_send "rejected $1"
  exit 1
}

# Waits for a job that parses and is to be run once. Any other does not return from here.
__sandglass_wait() {
  local checker request
  exec {request}> >(__sandglass_check &>/dev/null)
  checker=$!
  __sandglass_send "ready features=check,session"
  read -r -u 3 || exit
  __sandglass_read_job
  case $__sandglass_mode in
    run | check) ;;
    session)
      exec {request}>&-
      # Its end would otherwise interrupt a system call of the first job.
      wait "$checker"
      exec bash /opt/sandglass/session.sh 231>&1 232>&2 233<&3 234>&4 3<&- 4>&-
      ;;
    *) __sandglass_reject "Bash's launcher has no mode \"$__sandglass_mode\"" ;;
  esac
  __sandglass_read_script
  printf '%s\0' "$__sandglass_entry" >&"$request"
  exec {request}>&-
  wait "$checker" || __sandglass_diagnose || exit
  [[ $__sandglass_mode == run ]] || exit 0
}

unset BASH_ENV
__sandglass_events=4
if [[ -v __sandglass_restarted ]]; then
  __sandglass_read_job
  __sandglass_read_script
else
  __sandglass_wait
  if [[ $__sandglass_entry != "$0" ]]; then
    __sandglass_restarted=1 BASH_ENV=${BASH_SOURCE[0]} exec bash "$__sandglass_entry"
  fi
fi
__sandglass_note_line_ends
__sandglass_move_folder
unset -v BASH_REMATCH
if [[ -v __sandglass_variables ]]; then
  __sandglass_set_variables "$__sandglass_variables"
fi
if ((${#__sandglass_environment[@]} > 0)); then
  export "${__sandglass_environment[@]}"
fi

exec 3<&- 4>&-
unset -v "${!__sandglass_@}"
unset -f __sandglass_{read_job,send,read_script,note_line_ends,diagnose,move_folder,check,set_variables,reject,wait}
SECONDS=0
