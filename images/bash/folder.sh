# shellcheck shell=bash
# Makes the usual ways in which a script finds its own folder give /data, while $0 still opens the script.
# The real folder has links only to what the workspace held when the call began.
#
# shellcheck disable=SC2016,SC2154 # Patterns hold shell syntax, and job.sh sets the variables.

# `dirname` also covers `readlink -f "$0"` and `realpath "$0"`, whose results are passed to it.
__sandglass_define_dirname() {
  # shellcheck disable=SC2317 # The script calls it.
  builtin declare -F dirname >/dev/null || function dirname {
    { builtin local - && builtin set +x; } 2>/dev/null
    /usr/bin/dirname "${@/#\/sandglass\/code\//\/data\/}"
  }
  # For `bash "$0"`. Other scripts keep their environment as it is.
  if [[ $__sandglass_source == *dirname* && $__sandglass_source =~ \$\{?(0|BASH_SOURCE) ]]; then
    builtin export -f dirname
  fi
}

# No path both opens the script and gives /data without its last part, so the first 20 of `${0%/*}` and
# `${BASH_SOURCE%/*}` are replaced in the text. Those in quoted text or a here-document must stay. Bash's parser
# tells which they are: only there can a syntax error take their place unnoticed.
__sandglass_replace_expansions() {
  builtin local __sandglass_done='' __sandglass_rest="$__sandglass_source" __sandglass_found __sandglass_count=0
  while ((__sandglass_count++ < 20)) && [[ $__sandglass_rest =~ (\$\{(0|BASH_SOURCE(\[0\])?)%/\*\})(.*) ]]; do
    __sandglass_found=${BASH_REMATCH[1]}
    __sandglass_done+=${__sandglass_rest:0:${#__sandglass_rest}-${#BASH_REMATCH[0]}}
    __sandglass_rest=${BASH_REMATCH[4]}
    if [[ $__sandglass_done != *\\ ]]; then
      /usr/bin/bash -O extglob -n <<<"$__sandglass_done\$(if)$__sandglass_rest" 2>/dev/null || __sandglass_found=/data
    fi
    __sandglass_done+=$__sandglass_found
  done
  if [[ $__sandglass_done$__sandglass_rest != "$__sandglass_source" ]]; then
    builtin printf %s "$__sandglass_done$__sandglass_rest" >|"$__sandglass_entry"
  fi
}

# A script that joins its folder and its name again means its own path, and so needs the real folder.
if [[ $__sandglass_source =~ /\"?\$(\(basename[-\ \"]*\$\{?(0|BASH_SOURCE)|\{(0|BASH_SOURCE(\[0\])?)##\*/) ]]; then
  [[ $(builtin declare -f dirname) != *sandglass* ]] || builtin unset -f dirname
else
  __sandglass_define_dirname
  [[ $__sandglass_source != *'%/*}'* ]] || __sandglass_replace_expansions
fi
builtin unset -f __sandglass_define_dirname __sandglass_replace_expansions
