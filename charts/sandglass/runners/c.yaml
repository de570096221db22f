apiVersion: sandglass.dev/v1alpha1
kind: Runner
metadata:
  name: c
spec:
  hasSupervisor: true
  version: "23"
  summary: A whole program, for GCC 14.
  description: >-
    A whole program, for GCC 14. It is built with -O2, the maths library, threads and OpenMP. Additional .c files
    are compiled with it, and #include finds the workspace. For other flags, run gcc or make in bash. Variables are a
    JSON object in the file that $SANDGLASS_VARIABLES names, which <cjson/cJSON.h> can parse.
  extensions: [c]
  packages:
    - {name: cJSON, version: "1.7"}
    - {name: glibc, version: "2.41"}
  entrypoint: main.c
  launcher: [/usr/bin/python3, -ES, /opt/sandglass/compiled/launch.py, c]
  variables: Json
  hints:
    - stderrContains: [compilation terminated.]
      message: "Libraries cannot be installed. Use your own files and these: {packages}."
    - stderrContains: [Network is unreachable, Temporary failure in name resolution, Name or service not known, No route to host]
      withoutNetwork: true
      message: This run had no network, so connections and DNS lookups fail. Pass data in as stdin, variables or files.
  canary: |
    #include <stdio.h>
    int main(void) { printf("%d\n", 6 * 7); }
  resources: {cpuMillis: 1000, memoryMb: 2048}
  pools:
    - {name: plain, min: 1, max: 2}
