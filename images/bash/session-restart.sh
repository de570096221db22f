# shellcheck shell=bash
# Keeps a session through the errors that Bash cannot be kept from exiting on, such as an unset variable under
# `set -u`. The EXIT trap writes the shell's state as a script, and replaces the shell with one that reads it.
# The process stays, with its open files and its children. Only the table of jobs is lost.
#
# shellcheck disable=SC2154 # session.sh sets the variables.

__sandglass_state=/sandglass/state.sh

__sandglass_restart() {
  if [[ $(builtin jobs -pr) ]]; then
    __sandglass_send "note The shell had to restart. Its variables and functions are kept. Its background \
processes still run, but jobs, wait and \$! no longer know them: find them with ps"
  fi
  (__sandglass_print_state) >|"$__sandglass_state"
  # By way of descriptor 0, since a direct copy would close on exec as its original does.
  builtin exec -c /usr/bin/bash /opt/sandglass/session.sh restarted \
    0>&241 231>&0 0>&242 232>&0 0<&243 233<&0 0>&244 234>&0
}

__sandglass_print_state() {
  builtin local __sandglass_names __sandglass_name __sandglass_index
  # One group is parsed whole, before any of the caller's aliases and options apply.
  builtin printf 'shopt -s extglob\n{\ncd -- %q\n' "$(builtin pwd)"
  for ((__sandglass_index = ${#DIRSTACK[@]} - 1; __sandglass_index > 0; __sandglass_index--)); do
    builtin printf 'pushd -n -- %q\n' "${DIRSTACK[__sandglass_index]}"
  done
  builtin trap -p | builtin exec -c /usr/bin/sed 's/^trap -- /builtin &/'
  builtin alias -p

  builtin declare -p __sandglass_{own,status,may_redirect,processes}
  # Unlike `compgen`, this also lists an array that was declared and is still empty.
  builtin mapfile -t __sandglass_names < <(builtin declare -p | builtin exec -c /usr/bin/sed 's/=.*//; s/.* //')
  for __sandglass_name in "${__sandglass_names[@]}"; do
    case $__sandglass_name in
      __sandglass* | _ | BASH | BASHOPTS | BASHPID | BASH_* | DIRSTACK | EPOCHREALTIME | EPOCHSECONDS | EUID) ;;
      FUNCNAME | GROUPS | HISTCMD | LINENO | PIPESTATUS | PPID | RANDOM | SHELLOPTS | SRANDOM | UID) ;;
      *) __sandglass_print_global "$__sandglass_name" ;;
    esac
  done

  builtin shopt -p
  builtin shopt -po
  builtin mapfile -t __sandglass_names < <(builtin compgen -A function)
  for __sandglass_name in "${__sandglass_names[@]}"; do
    case $__sandglass_name in
      __sandglass* | exit | trap) ;;
      *) builtin declare -pf -- "$__sandglass_name" ;;
    esac
  done
  builtin printf '}\n'
}

# Prints the declaration of the global variable $1, which locals may hide if the shell is exiting from a function.
# So the global is marked with the trace attribute, which does nothing else, and locals are unset until it shows.
__sandglass_print_global() {
  if [[ $__sandglass_exited_in != @(source|main) ]]; then
    [[ ! -R $1 ]] || builtin return
    builtin declare -gt -- "$1"
    # The first test needs no fork, but does not see a variable without a value.
    until [[ ${!1@a} == *t* || $(builtin declare -p -- "$1") =~ ^declare\ -[[:alpha:]]*t ]]; do
      builtin declare -p -- "$1" &>/dev/null && builtin unset -v -- "$1" 2>/dev/null || builtin return
    done
    builtin declare -g +t -- "$1"
  fi
  builtin declare -p -- "$1"
}
