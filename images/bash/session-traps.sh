# shellcheck shell=bash
# Gives a session's script the `exit`, `set -e` and traps of a shell of its own, without ending this one.
#
# Each script is sourced, so `exit`, `set -e` and an interrupt would end the shell. Instead, each starts an
# unwinding: under extdebug, a DEBUG trap that gives 2 makes a function or sourced file return.
#
# shellcheck disable=SC2016,SC2034,SC2064,SC2154 # Traps hold shell syntax, and the variables are shared with session.sh.

# The script's actions for EXIT, ERR, RETURN and DEBUG. The shell's own traps for those are ours, and call these.
declare -A __sandglass_traps

# Ends the script with status $1, unless it is already over.
__sandglass_stop() {
  [[ -v __sandglass_running && ! -v __sandglass_stopped ]] || builtin return 0
  __sandglass_stopped=$1
  builtin set +e
  builtin unset -v '__sandglass_traps[ERR]' '__sandglass_traps[RETURN]'
  builtin shopt -s extdebug
  builtin trap '{ __sandglass_unwind; } 2>/dev/null' DEBUG
}

__sandglass_unwind() {
  ((${#BASH_SOURCE[@]} <= __sandglass_depth + 1)) || builtin return 2
}

# In a subshell it keeps its usual meaning.
exit() {
  { builtin local __sandglass_code=$? && builtin set +x; } 2>/dev/null
  [[ ${1-} != -- ]] || builtin shift
  __sandglass_code=${1-$__sandglass_code}
  ((BASHPID == $$)) || builtin exit "$__sandglass_code"
  [[ $__sandglass_code =~ ^([-+]?)([0-9]+)$ ]] && __sandglass_stop $((${BASH_REMATCH[1]}10#${BASH_REMATCH[2]} & 255))
  [[ -v __sandglass_stopped ]] || builtin echo "exit: $__sandglass_code: numeric argument required" >&2
  __sandglass_stop 2
}

__sandglass_on_error() {
  if [[ -o errexit ]] && ((BASHPID == $$)); then __sandglass_stop "$1"; fi
}

# Sets the shell's trap for ERR, RETURN or DEBUG. The script's action is not run for our own commands.
# `case` leaves $? as it was for that action.
__sandglass_hook() {
  builtin local __sandglass_hook='case $((__sandglass_failure = $?))${BASH_SOURCE[0]} in *[0-9]/opt/sandglass/*) ;; *)'
  __sandglass_hook+=" builtin eval \"\${__sandglass_traps[$1]-}\" ;; esac"
  [[ $1 != ERR ]] || __sandglass_hook+='; { __sandglass_on_error $__sandglass_failure; } 2>/dev/null'
  builtin trap -- "$__sandglass_hook" "$1"
}

trap() {
  { builtin local - && builtin set +x; } 2>/dev/null
  [[ ${1-} != -- ]] || builtin shift
  case ${1--p} in
    -p) __sandglass_list_traps "${@:2}" ;;
    -?*) builtin trap "$@" ;;
    *) if (($# == 1)); then __sandglass_set_traps - "$1"; else __sandglass_set_traps "$@"; fi ;;
  esac
}

__sandglass_set_traps() {
  builtin local __sandglass_name __sandglass_result=0
  for __sandglass_name in "${@:2}"; do
    __sandglass_name=${__sandglass_name^^}
    [[ $__sandglass_name != 0 ]] || __sandglass_name=EXIT
    case $__sandglass_name:$((BASHPID == $$)) in
      EXIT:1 | ERR:* | RETURN:* | DEBUG:*)
        __sandglass_traps[$__sandglass_name]=$1
        [[ $1 != - ]] || builtin unset -v "__sandglass_traps[$__sandglass_name]"
        [[ $__sandglass_name == EXIT ]] || __sandglass_hook "$__sandglass_name"
        ;;
      *) builtin trap -- "$1" "$__sandglass_name" || __sandglass_result=1 ;;
    esac
  done
  builtin return "$__sandglass_result"
}

# Prints the script's traps as `trap -p` does, and none of ours.
__sandglass_list_traps() {
  builtin local __sandglass_name
  for __sandglass_name in "${!__sandglass_traps[@]}"; do
    if (($# == 0)) || [[ ${*^^} == *"$__sandglass_name"* ]]; then
      builtin echo "trap -- ${__sandglass_traps[$__sandglass_name]@Q} $__sandglass_name"
    fi
  done
  builtin trap -p "$@" | /usr/bin/sed /__sandglass/d
}

# Runs the script's EXIT trap once, with the script's status in $?.
__sandglass_run_exit_trap() {
  builtin local __sandglass_action="${__sandglass_traps[EXIT]}"
  __sandglass_traps=()
  __sandglass_running=1
  __sandglass_return "$__sandglass_status"
  builtin eval "$__sandglass_action"
}

__sandglass_return() {
  builtin return "$1"
}

# These signals end the script. With an EXIT trap, Bash would take any other fatal signal for an exit.
__sandglass_trap_signals() {
  local name
  builtin trap '__sandglass_stop 141' PIPE
  builtin trap '__sandglass_stop 143' TERM
  for name in HUP ILL ABRT BUS FPE USR1 SEGV USR2 ALRM XCPU XFSZ; do
    builtin trap "builtin trap - EXIT $name; builtin kill -$name \$\$ # __sandglass" "$name"
  done
}
