apiVersion: sandglass.dev/v1alpha1
kind: Runner
metadata:
  name: python
spec:
  hasSupervisor: true
  version: "3.13"
  description: >-
    Runs as a script, so only what it prints is returned. Variables are globals.
    A matplotlib figure that is shown or left open is saved as figure-N.png. Packages cannot be installed.
  aliases: [py, python3]
  extensions: [py]
  packages:
    - {name: matplotlib, version: "3.11.2"}
    - {name: numpy, version: "2.5.5"}
    - {name: openpyxl, version: "3.1.5"}
    - {name: pandas, version: "3.1.2"}
    - {name: pillow, version: "13.0.0"}
    - {name: psycopg2-binary, version: "2.9.13"}
    - {name: pyarrow, version: "27.0.0"}
    - {name: requests, version: "2.34.2"}
    - {name: scikit-learn, version: "1.10.0"}
    - {name: scipy, version: "1.18.1"}
    - {name: seaborn, version: "0.13.2"}
    - {name: tabulate, version: "0.10.0"}
    - {name: xlrd, version: "2.0.2"}
    - {name: xlsxwriter, version: "3.3.7"}
  entrypoint: main.py
  launcher: [/usr/bin/python3, /opt/sandglass/launch.py]
  variables: Native
  sessions: true
  hints:
    - stderrContains: [ModuleNotFoundError, Missing optional dependency, Packages cannot be installed]
      message: "Packages cannot be installed. Use the standard library and these: {packages}."
    - stderrContains: [Network is unreachable, Temporary failure in name resolution, Name or service not known, No route to host]
      withoutNetwork: true
      message: This run had no network, so connections and DNS lookups fail. Pass data in as stdin, variables or files.
  canary: print(6 * 7)
  resources: {cpuMillis: 1000, memoryMb: 512}
  pools:
    - {name: plain, min: 2, max: 10}
    - name: data
      min: 1
      max: 2
      args: [--data]
      imports: [matplotlib, numpy, pandas, scipy, seaborn, sklearn]
