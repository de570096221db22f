apiVersion: sandglass.dev/v1alpha1
kind: Runner
metadata:
  name: typescript
spec:
  hasSupervisor: true
  version: Bun 1.5.0
  summary: Has JavaScript's packages, but none of bash's other programs.
  description: >-
    All of TypeScript runs, enums included, but types are not checked. import, require, top-level await and
    Node's modules work. Variables are globals, and an integer beyond 2^53 is a bigint.
  aliases: [ts, bun]
  extensions: [ts, mts, cts]
  packages:
    - {name: csv-parser, version: "3.2.1"}
    - {name: docx, version: "9.16.2"}
    - {name: exceljs, version: "4.4.0"}
    - {name: papaparse, version: "5.7.2"}
    - {name: pdf-lib, version: "1.17.1"}
    - {name: pg, version: "8.23.1"}
    - {name: postgres, version: "4.3.0"}
    - {name: pptxgenjs, version: "4.0.1"}
  entrypoint: index.ts
  # Bun would otherwise try to download any package that it cannot find.
  launcher: [/usr/local/bin/bun, --no-install, /opt/sandglass/launch.ts]
  env:
    BUN_RUNTIME_TRANSPILER_CACHE_PATH: "0"
    DO_NOT_TRACK: "1"
  variables: Native
  sessions: true
  hints:
    - stderrContains: [Cannot find module, Cannot find package]
      message: "Packages cannot be installed. Use Node's and Bun's own modules, your files and these: {packages}."
    - stderrContains: [ENETUNREACH, EHOSTUNREACH, EAI_AGAIN, ENOTFOUND, FailedToOpenSocket, Unable to connect]
      withoutNetwork: true
      message: This run had no network, so connections and DNS lookups fail. Pass data in as stdin, variables or files.
  installer:
    # In /data, Bun would heed the workspace's bunfig.toml and .env.
    command: [/usr/local/bin/bun, --cwd=/, --no-install, /opt/sandglass/installer/install.cjs]
    indexes: [npm]
    hints:
      - stderrContains: [Cannot find module, Cannot find package]
        message: "To install a package, call again with its name on npm in `packages`. These are here already: {packages}."
  canary: console.log((6 as number) * 7)
  resources: {cpuMillis: 500, memoryMb: 256}
  pools:
    - {name: plain, min: 1, max: 10}
