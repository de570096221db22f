apiVersion: sandglass.dev/v1alpha1
kind: Runner
metadata:
  name: java
  annotations:
    sandglass.dev/optional: "true"
spec:
  hasSupervisor: true
  version: "21"
  summary: A whole program, with a main method in a class of any name.
  description: >-
    A whole program, with a main method in a class of any name. Additional .java files are compiled with it, and the
    workspace's sources and .jar files are found. Variables are a JSON object in the file that $SANDGLASS_VARIABLES
    names, which Gson can parse.
  extensions: [java]
  packages:
    - {name: gson, version: "2.10"}
  entrypoint: Main.java
  launcher: [/usr/bin/python3, -ES, /opt/sandglass/compiled/launch.py, java]
  variables: Json
  hints:
    - stderrContains: ["error: package "]
      message: "Libraries cannot be downloaded. Use the JDK, .jar files in the workspace and these: {packages}."
    - stderrContains: [Network is unreachable, UnknownHostException, UnresolvedAddressException, NoRouteToHostException]
      withoutNetwork: true
      message: This run had no network, so connections and DNS lookups fail. Pass data in as stdin, variables or files.
  canary: "class Main { public static void main(String[] args) { System.out.println(6 * 7); } }"
  resources: {cpuMillis: 1000, memoryMb: 2048}
  pools:
    - {name: plain, min: 1, max: 2}
