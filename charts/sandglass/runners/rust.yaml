apiVersion: sandglass.dev/v1alpha1
kind: Runner
metadata:
  name: rust
  annotations:
    sandglass.dev/optional: "true"
spec:
  hasSupervisor: true
  version: "1.85"
  summary: A whole program, with the standard library only.
  description: >-
    A whole program, with the standard library only. It is built as edition 2021, optimised and with overflow checks.
    `mod x;` finds x.rs among the additional files or in the workspace. Variables are a JSON object in the file that
    $SANDGLASS_VARIABLES names.
  aliases: [rs]
  extensions: [rs]
  entrypoint: main.rs
  launcher: [/usr/bin/python3, -ES, /opt/sandglass/compiled/launch.py, rust]
  variables: Json
  hints:
    - stderrContains: [undeclared crate, "you might be missing crate", "can't find crate"]
      message: Crates cannot be downloaded. Use the standard library and your own modules.
    - stderrContains: [Network is unreachable, failed to lookup address information, No route to host]
      withoutNetwork: true
      message: This run had no network, so connections and DNS lookups fail. Pass data in as stdin, variables or files.
  canary: 'fn main() { println!("{}", 6 * 7); }'
  resources: {cpuMillis: 1000, memoryMb: 2048}
  pools:
    - {name: plain, min: 1, max: 2}
