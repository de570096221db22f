apiVersion: sandglass.dev/v1alpha1
kind: Runner
metadata:
  name: cpp
spec:
  hasSupervisor: true
  version: "23"
  summary: A whole program, for GCC 14.
  description: >-
    A whole program, for GCC 14. It is built with -O2, threads and OpenMP. Additional .cpp and .c files are compiled
    with it, and #include finds the workspace. For other flags, run g++ or make in bash. Variables are a JSON object
    in the file that $SANDGLASS_VARIABLES names, which <nlohmann/json.hpp> can parse.
  aliases: [c++]
  extensions: [cpp, cc, cxx]
  packages:
    - {name: libstdc++, version: "14.2"}
    - {name: nlohmann-json, version: "3.11"}
  entrypoint: main.cpp
  launcher: [/usr/bin/python3, -ES, /opt/sandglass/compiled/launch.py, cpp]
  variables: Json
  hints:
    - stderrContains: [compilation terminated.]
      message: "Libraries cannot be installed. Use your own files and these: {packages}."
    - stderrContains: [Network is unreachable, Temporary failure in name resolution, Name or service not known, No route to host]
      withoutNetwork: true
      message: This run had no network, so connections and DNS lookups fail. Pass data in as stdin, variables or files.
  canary: |
    #include <cstdio>
    int main() { std::printf("%d\n", 6 * 7); }
  resources: {cpuMillis: 1000, memoryMb: 2048}
  pools:
    - {name: plain, min: 1, max: 2}
