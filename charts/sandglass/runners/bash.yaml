apiVersion: sandglass.dev/v1alpha1
kind: Runner
metadata:
  name: bash
spec:
  hasSupervisor: true
  version: "5.2"
  description: >-
    Variables are shell variables, not exported: a string is itself, null is empty, and anything else is JSON
    text for jq. Programs cannot be installed.
  aliases: [sh, shell]
  extensions: [sh, bash]
  packages:
    - {name: bc, version: "1.07"}
    - {name: coreutils, version: "9.7"}
    - {name: findutils, version: "4.10"}
    - {name: gawk, version: "5.2"}
    - {name: grep, version: "3.11"}
    - {name: gzip, version: "1.13"}
    - {name: jq, version: "1.7"}
    - {name: sed, version: "4.9"}
    - {name: tar, version: "1.35"}
  entrypoint: main.sh
  # Bash reads BASH_ENV before it opens the script, and the launcher waits there for the job.
  launcher: [/usr/bin/bash, /sandglass/code/main.sh]
  env:
    BASH_ENV: /opt/sandglass/launcher.sh
  variables: Native
  sessions: true
  hints:
    - stderrContains: [command not found]
      message: "Programs cannot be installed. These are here: {packages}."
    - stderrContains: [Network is unreachable, Temporary failure in name resolution, Name or service not known, No route to host]
      withoutNetwork: true
      message: This run had no network, so connections and DNS lookups fail. Pass data in as stdin, variables or files.
  canary: echo $((6 * 7))
  resources: {cpuMillis: 500, memoryMb: 256}
  pools:
    - {name: plain, min: 1, max: 10}
