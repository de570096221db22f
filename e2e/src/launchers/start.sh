#!/bin/bash
# Starts a launcher inside its image as the supervisor would, with FIFOs in /control for the supervisor's pipes.
mkdir -p "$HOME"
# Job control gives the launcher a process group of its own. Tests that run in the background ignore SIGINT,
# which it must not inherit.
set -m
env --default-signal "$@" </control/stdin >>/control/stdout 2>>/control/stderr 3</control/wake 4>/control/events &
launcher=$!
set +m
while read -r _; do
  kill -INT -- "-$launcher"
  : >/control/interrupted
done </control/interrupt &
disown
wait "$launcher"
status=$?
kill -KILL $!
exit "$status"
