apiVersion: sandglass.dev/v1alpha1
kind: Runner
metadata:
  name: javascript
spec:
  hasSupervisor: true
  version: Node 24.16.0
  summary: Has docx, pptxgenjs, exceljs, pdf-lib and papaparse.
  description: >-
    import, require and top-level await all work, also together. Variables are globals, and an integer
    beyond 2^53 is a BigInt. child_process can run every program that bash has.
  aliases: [js, node, nodejs]
  extensions: [js, mjs, cjs]
  packages:
    - {name: csv-parser, version: "3.2.1"}
    - {name: docx, version: "9.16.2"}
    - {name: exceljs, version: "4.4.0"}
    - {name: papaparse, version: "5.7.2"}
    - {name: pdf-lib, version: "1.17.1"}
    - {name: pg, version: "8.23.1"}
    - {name: postgres, version: "4.3.0"}
    - {name: pptxgenjs, version: "4.0.1"}
  entrypoint: index.js
  launcher: [/usr/local/bin/node, /opt/sandglass/launch.cjs]
  variables: Native
  sessions: true
  hints:
    - stderrContains: [Cannot find module, Cannot find package, "npm error code EAI_AGAIN"]
      message: "Packages cannot be installed. Use Node's own modules, your files and these: {packages}."
    - stderrContains: [ENETUNREACH, EHOSTUNREACH, EAI_AGAIN, ENOTFOUND]
      withoutNetwork: true
      message: This run had no network, so connections and DNS lookups fail. Pass data in as stdin, variables or files.
  installer:
    command: [/usr/bin/python3, -I, -S, /opt/sandglass/installer/install.py]
    indexes: [npm, pypi]
    env:
      NODE_OPTIONS: --require=/opt/sandglass/packages.cjs $NODE_OPTIONS
      PATH: "/opt/sandglass/bin:\
        /sandglass/packages/python/bin:/sandglass/packages/node/node_modules/.bin:\
        /sandglass/runner-packages/python/bin:/sandglass/runner-packages/node/node_modules/.bin:\
        $PATH"
    hints:
      - stderrContains: [Cannot find module, Cannot find package]
        message: "To install a package, call again with its name on npm in `packages`. These are here already: {packages}."
  canary: console.log(6 * 7)
  resources: {cpuMillis: 1000, memoryMb: 2048}
  pools:
    - {name: plain, min: 1, max: 10}
