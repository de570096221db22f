# shellcheck shell=bash
# Runs job after job in this one shell. launcher.sh becomes it at a session's first job.
#
# The scripts share this shell. job.sh says what that asks of the code here.
#
# shellcheck source=/dev/null disable=SC2034,SC2154 # The variables are shared with the files that are sourced.

source /opt/sandglass/job.sh
source /opt/sandglass/session-output.sh
source /opt/sandglass/session-restart.sh
source /opt/sandglass/session-traps.sh

# Whether the script surely parses. Nothing runs, as `return` comes first.
__sandglass_parses() {
  builtin eval "builtin return 0; { $__sandglass_source"$'\n}'
} 2>/dev/null

# Reports syntax errors, and fails if there are any. Most scripts are cleared without a fork.
__sandglass_check() {
  # An error inside a substitution ends the shell that parses it. Such a script forks anyway.
  if [[ $__sandglass_source == *[\$\<\>]\(* ]]; then
    (__sandglass_parses) && builtin return
  else
    __sandglass_parses && builtin return
  fi
  __sandglass_diagnose
}

# Unlike the launcher's, this lets a variable replace one from an earlier call.
__sandglass_set_variables() {
  builtin local __sandglass_fields __sandglass_index __sandglass_name __sandglass_problem=
  builtin mapfile -d '' __sandglass_fields < <(/usr/bin/jq --raw-output0 -f /opt/sandglass/variables.jq "$1" 2>&1)
  [[ ${__sandglass_fields[0]} == valid ]] || __sandglass_problem=${__sandglass_fields[0]}
  for ((__sandglass_index = 1; __sandglass_index < ${#__sandglass_fields[@]}; __sandglass_index += 2)); do
    __sandglass_name=${__sandglass_fields[__sandglass_index]}
    if [[ $__sandglass_name == __sandglass* || $__sandglass_own == *" $__sandglass_name "* ]] ||
      [[ ${!__sandglass_name+${!__sandglass_name@a}} == *r* ]]; then
      __sandglass_problem="\"$__sandglass_name\" cannot be a variable in Bash: the shell already has one of that name"
    fi
  done
  if [[ $__sandglass_problem ]]; then
    __sandglass_send "rejected $__sandglass_problem"
    builtin return 1
  fi
  for ((__sandglass_index = 1; __sandglass_index < ${#__sandglass_fields[@]}; __sandglass_index += 2)); do
    builtin unset -v "${__sandglass_fields[__sandglass_index]}"
    builtin printf -v "${__sandglass_fields[__sandglass_index]}" %s "${__sandglass_fields[__sandglass_index + 1]}"
  done
}

# Reads the job and gets the shell ready for it, or fails with the job's status.
__sandglass_prepare() {
  __sandglass_read_job
  __sandglass_read_script
  __sandglass_check || builtin return
  if [[ -v __sandglass_variables ]]; then
    __sandglass_set_variables "$__sandglass_variables" || builtin return
  fi
  if ((${#__sandglass_environment[@]} > 0)); then
    builtin export "${__sandglass_environment[@]}"
  fi
  BASH_ARGV0=$__sandglass_entry
  __sandglass_note_line_ends
  __sandglass_move_folder
  __sandglass_watch_processes
}

# Undoes what lasts for one script. It is not a function, as Bash gives a function's caller its traps back.
# shellcheck disable=SC2016
__sandglass_reset='
  __sandglass_status=${__sandglass_stopped-$__sandglass_status}
  builtin unset -v __sandglass_running __sandglass_stopped
  builtin trap - DEBUG ERR RETURN
  builtin shopt -u extdebug
  builtin set +ET +o posix'

# What follows a script. Its EXIT trap runs as a script does, so that `exit` and an interrupt end that too.
# shellcheck disable=SC2016
__sandglass_finish=$__sandglass_reset'
  if [[ -v __sandglass_traps[EXIT] ]]; then
    __sandglass_depth=${#BASH_SOURCE[@]}
    __sandglass_run_exit_trap
    { builtin set +euvx; } 2>/dev/null'$__sandglass_reset'
  fi
  __sandglass_traps=()
  __sandglass_watch_streams'

# Reports the job's end, and returns when the next has come.
__sandglass_next() {
  __sandglass_drain
  __sandglass_send "exit $__sandglass_status"
  builtin local TMOUT=0 2>/dev/null
  builtin read -r -u 243 _ || { builtin trap - EXIT && builtin exit; }
}

# The streams and the supervisor's pipes come as descriptors 231 to 234, and move to 241 to 244, which programs
# must not inherit. Bash has no command for that. But it saves each descriptor that a group redirects, at the next
# free number, as one that closes on exec, and a copy of such a descriptor closes too.
{
  exec 241>&246 242>&247 243<&248 244>&249
} 245</dev/null 231<&245 232<&245 233<&245 234<&245
exec 231>&- 232>&- 233<&- 234>&- </dev/null >&241 2>&242
__sandglass_events=244

if [[ $1 == restarted ]]; then
  shift
  source "$__sandglass_state" &>/dev/null
  __sandglass_next
else
  # The names of the variables that the shell has of itself.
  eval '__sandglass_own=" _' "\${!"{A..Z}"*}" '"'
  # Endless recursion, as in `ls() { ls -l; }`, would otherwise crash the shell.
  FUNCNEST=2000
  __sandglass_trap_signals
fi

# A script that breaks out of both loops, or continues this one, ends the shell and so comes to the EXIT trap.
while [[ ! -v __sandglass_running ]]; do
  builtin trap '{ __sandglass_status=$? __sandglass_exited_in=${FUNCNAME-main} && builtin set +euvx; } 2>/dev/null
    builtin eval "$__sandglass_finish"; __sandglass_restart' EXIT
  builtin trap '__sandglass_stop 130' INT
  if __sandglass_prepare; then
    # The group undoes a script's `exec >file`.
    {
      # A script with an ERR trap of its own decides for itself whether functions inherit it.
      [[ $__sandglass_source == *' ERR'* && $__sandglass_source =~ trap[^$'\n']*\ ERR([^A-Z_]|$) ]] ||
        builtin set -E
      builtin trap '{ __sandglass_on_error $?; } 2>/dev/null' ERR
      __sandglass_depth=${#BASH_SOURCE[@]} __sandglass_running=1
      # Not in a function, where `declare` would make locals. The loop takes a stray `break`.
      # shellcheck disable=SC2043
      for _ in once; do builtin source "$__sandglass_entry"; done
      { __sandglass_status=$? && builtin set +euvx; } 2>/dev/null
      builtin eval "$__sandglass_finish"
    } <"$__sandglass_stdin" >&241 2>&242
  else
    __sandglass_status=$?
  fi
  __sandglass_next
done
