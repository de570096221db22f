apiVersion: sandglass.dev/v1alpha1
kind: Runner
metadata:
  name: r
  annotations:
    sandglass.dev/optional: "true"
spec:
  hasSupervisor: true
  version: "4.5"
  summary: Rscript, with the tidyverse. Plots come back as images.
  description: >-
    Rscript, with the tidyverse. A plot that is drawn on no device of its own is saved as figure-N.png. Read standard
    input with readLines("stdin"), and variables with jsonlite::fromJSON(Sys.getenv("SANDGLASS_VARIABLES")).
  aliases: [rscript]
  extensions: [r]
  packages:
    - {name: MASS, version: "7.3"}
    - {name: data.table, version: "1.17"}
    - {name: dplyr, version: "1.1"}
    - {name: ggplot2, version: "3.5"}
    - {name: jsonlite, version: "1.9"}
    - {name: lubridate, version: "1.9"}
    - {name: readr, version: "2.1"}
    - {name: readxl, version: "1.4"}
    - {name: stringr, version: "1.5"}
    - {name: survival, version: "3.8"}
    - {name: tidyr, version: "1.3"}
    - {name: tidyverse, version: "2.0"}
  entrypoint: main.R
  launcher: [/usr/bin/python3, -ES, /opt/sandglass/compiled/launch.py, r]
  env:
    R_PROFILE: /opt/sandglass/compiled/profile.R
  variables: Json
  hints:
    - stderrContains: [there is no package called, unable to install packages]
      message: "Packages cannot be installed. Use R's own and these: {packages}."
    - stderrContains: [Could not resolve host, Could not connect to server, cannot open URL]
      withoutNetwork: true
      message: This run had no network, so connections and DNS lookups fail. Pass data in as stdin, variables or files.
  canary: cat(6 * 7, "\n", sep = "")
  resources: {cpuMillis: 1000, memoryMb: 2048}
  pools:
    - {name: plain, min: 1, max: 2}
