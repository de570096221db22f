apiVersion: sandglass.dev/v1alpha1
kind: Runner
metadata:
  name: go
spec:
  hasSupervisor: true
  version: "1.24"
  description: >-
    A whole program: package main with func main. Only the standard library, without cgo or go:embed; no go.mod
    is needed. Additional .go files are compiled with it. Variables are a JSON object in the file that
    $SANDGLASS_VARIABLES names.
  aliases: [golang]
  extensions: [go]
  entrypoint: main.go
  launcher: [/opt/sandglass/launcher]
  variables: Json
  hints:
    - stderrContains: [is not in the standard library]
      message: Modules cannot be downloaded. Use the standard library and your additional files.
    - stderrContains: [network is unreachable, no route to host, "dial tcp: lookup"]
      withoutNetwork: true
      message: This run had no network, so connections and DNS lookups fail. Pass data in as stdin, variables or files.
  canary: 'package main; import "fmt"; func main() { fmt.Println(6 * 7) }'
  resources: {cpuMillis: 1000, memoryMb: 512}
  pools:
    - {name: plain, min: 1, max: 2}
