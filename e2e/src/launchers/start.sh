#!/bin/bash
# Starts a launcher inside its image as the supervisor would, with FIFOs in /control for the supervisor's pipes.
mkdir -p "$HOME"
# Job control gives the launcher a process group of its own, and leaves it standard input and SIGINT.
set -m
"$@" </control/stdin >/control/stdout 2>/control/stderr 3</control/wake 4>/control/events &
launcher=$!
set +m
while read -r _; do
  kill -INT -- "-$launcher"
  : >/control/interrupted
done </control/interrupt &
wait "$launcher"
status=$?
kill -KILL $!
exit "$status"
