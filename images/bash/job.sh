# shellcheck shell=bash
# Reads a job and makes its script ready to run, for one-shot runs and for sessions.
#
# In a session the caller's earlier code may have named a function `read` or `printf`, changed PATH or made IFS
# read-only. So builtins are called through `builtin`, programs by their path, and every name has our prefix.
#
# shellcheck disable=SC2034,SC2154 # The variables are shared with the files that source this one.
# shellcheck disable=SC2128 # `mapfile` reads one text into an array, because `read` would need IFS.

# Fills the __sandglass_* variables from the job. docs/launchers.md has the format.
__sandglass_read_job() {
  builtin local __sandglass_fields __sandglass_field
  builtin unset -v __sandglass_variables
  __sandglass_environment=()
  builtin mapfile -d '' __sandglass_fields </sandglass/job
  for __sandglass_field in "${__sandglass_fields[@]}"; do
    case $__sandglass_field in
      mode=*) __sandglass_mode=${__sandglass_field#*=} ;;
      entry=*) __sandglass_entry=${__sandglass_field#*=} ;;
      stdin=*) __sandglass_stdin=${__sandglass_field#*=} ;;
      variables=*) __sandglass_variables=${__sandglass_field#*=} ;;
      env=*) __sandglass_environment+=("${__sandglass_field#*=}") ;;
    esac
  done
}

# Sends the supervisor one event.
__sandglass_send() {
  builtin printf '%.1000s\n' "${1//$'\n'/ }" >&"$__sandglass_events"
}

# Reads the script into __sandglass_source. One that was saved on Windows first loses its byte order mark and
# its carriage returns. The first line decides, so a here-document in any other script keeps those that it has.
__sandglass_read_script() {
  builtin local __sandglass_edit=
  builtin mapfile -d '' __sandglass_source <"$__sandglass_entry"
  [[ $__sandglass_source != $'\xEF\xBB\xBF'* ]] || __sandglass_edit='1s/^\xEF\xBB\xBF//;'
  [[ $__sandglass_source != *$'\r'* || ! $__sandglass_source =~ ^[^$'\n']*$'\r\n' ]] || __sandglass_edit+='s/\r$//'
  if [[ $__sandglass_edit ]]; then
    /usr/bin/sed --in-place "$__sandglass_edit" "$__sandglass_entry"
    builtin mapfile -d '' __sandglass_source <"$__sandglass_entry"
  fi
}

# Notes which of the first ten shell scripts that the code names were saved on Windows. Those are the caller's
# files and stay as they are, but what Bash says about them does not name the cause. Only the first 8,192
# characters are searched, as the search is quadratic in the length of a word.
__sandglass_note_line_ends() {
  [[ $__sandglass_source == *.sh* ]] || builtin return 0
  builtin local __sandglass_rest="${__sandglass_source:0:8192}" __sandglass_name __sandglass_head
  for _ in {1..10}; do
    [[ $__sandglass_rest =~ ([[:alnum:]_./-]+\.sh)(.*) ]] || builtin break
    __sandglass_name=${BASH_REMATCH[1]} __sandglass_rest=${BASH_REMATCH[2]}
    # As in "$folder/lib.sh".
    [[ -f $__sandglass_name ]] || __sandglass_name=${__sandglass_name#*/}
    [[ -f $__sandglass_name && -r $__sandglass_name ]] || builtin continue
    builtin mapfile -n 1 __sandglass_head <"$__sandglass_name"
    if [[ $__sandglass_head == *$'\r\n' ]]; then
      __sandglass_send "note $__sandglass_name had Windows line ends (CRLF) when this call began, and Bash takes \
them for part of each command. This removes them: sed -i 's/\\r\$//' $__sandglass_name"
    fi
  done
}

# Reports the script's syntax errors, and fails if it has any. A new Bash words them, so that they name the script.
__sandglass_diagnose() {
  builtin local __sandglass_errors __sandglass_lines __sandglass_line
  __sandglass_errors=$(builtin exec -c /usr/bin/bash -O extglob -n "$__sandglass_entry" 2>&1) && builtin return
  builtin printf '%s\n' "$__sandglass_errors" >&2
  builtin mapfile -t __sandglass_lines <<<"$__sandglass_errors"
  for __sandglass_line in "${__sandglass_lines[@]}"; do
    # Bash follows a message with the line itself, in quotes.
    if [[ ${__sandglass_line#"$__sandglass_entry"} =~ ^:\ line\ ([0-9]+):\ ([^\`].*) ]]; then
      __sandglass_send "diagnostic ${BASH_REMATCH[1]} 0 ${BASH_REMATCH[2]}"
    fi
  done
  [[ $__sandglass_errors == *": line "* ]] || __sandglass_send "diagnostic 0 0 Bash cannot read the script"
  builtin return 2
}

# Makes the script take the workspace for its own folder, if it may ask, itself or in a file that it sources.
__sandglass_move_folder() {
  case $__sandglass_source in
    *dirname* | *'%/*}'* | *'source '* | '. '* | *[[:space:]\;]'. '*) builtin source /opt/sandglass/folder.sh ;;
  esac
}
