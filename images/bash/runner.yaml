apiVersion: sandglass.dev/v1alpha1
kind: Runner
metadata:
  name: bash
spec:
  hasSupervisor: true
  version: "5.2"
  summary: >-
    A shell on the same machine. Has python, pytest, node, npm, gcc, make, git, rg, jq, sqlite3, unzip, 7z, pandoc,
    soffice (--headless --convert-to pdf), pdftoppm, pdftotext, qpdf, tesseract, magick and ffmpeg.
  description: >-
    A shell on the machine that Python, JavaScript, C and C++ run on, with all their packages. git needs no set-up.
    Variables are shell variables, not exported: a string is itself, null is empty, and anything else is JSON
    text for jq. There is no apt.
  aliases: [sh, shell]
  extensions: [sh, bash]
  # Debian moves LibreOffice and 7-Zip to new releases, so they have no version here. dot and xmllint report odd ones.
  packages:
    - {name: 7z}
    - {name: bc, version: "1.07"}
    - {name: cmake, version: "3.31"}
    - {name: coreutils, version: "9.7"}
    - {name: curl, version: "8.14"}
    - {name: dot}
    - {name: fd, version: "10.2"}
    - {name: ffmpeg, version: "7.1"}
    - {name: file, version: "5.46"}
    - {name: findutils, version: "4.10"}
    - {name: g++, version: "14.2"}
    - {name: gawk, version: "5.2"}
    - {name: gcc, version: "14.2"}
    - {name: git, version: "2.47"}
    - {name: grep, version: "3.11"}
    - {name: gzip, version: "1.13"}
    - {name: jq, version: "1.7"}
    - {name: magick, version: "7.1"}
    - {name: make, version: "4.4"}
    - {name: node, version: "24.16.0"}
    - {name: npm, version: "11"}
    - {name: pandoc, version: "3.1"}
    - {name: patch, version: "2.8"}
    - {name: pdftoppm, version: "25.03"}
    - {name: pdftotext, version: "25.03"}
    - {name: pytest, version: "9.2.0"}
    - {name: python, version: "3.13"}
    - {name: qpdf, version: "12.2"}
    - {name: rg, version: "14.1"}
    - {name: sed, version: "4.9"}
    - {name: soffice}
    - {name: sqlite3, version: "3.46"}
    - {name: tar, version: "1.35"}
    - {name: tesseract, version: "5.5"}
    - {name: tsc, version: "5.9.3"}
    - {name: unzip, version: "6.00"}
    - {name: uv, version: "0.13.15"}
    - {name: xmllint}
    - {name: zip, version: "3.0"}
  entrypoint: main.sh
  # Bash reads BASH_ENV before it opens the script, and the launcher waits there for the job.
  launcher: [/usr/bin/bash, /sandglass/code/main.sh]
  env:
    BASH_ENV: /opt/sandglass/launcher.sh
  variables: Native
  sessions: true
  hints:
    - stderrContains: ["$'\\r'", "^M: bad interpreter"]
      message: A script has Windows line ends. Mend it with sed -i 's/\r$//' FILE.
    - stderrContains: [pdflatex not found, xelatex not found]
      message: There is no LaTeX. Give pandoc --pdf-engine=weasyprint, or convert a .docx with soffice.
    - stderrContains: [ModuleNotFoundError, Cannot find module, Cannot find package]
      message: Packages cannot be installed. list_runners shows those of Python and JavaScript.
    - stderrContains: ["valgrind: command not found", "gdb: command not found"]
      message: There is no valgrind or gdb. Build with -g -fsanitize=address,undefined, which reports memory errors with their lines.
    - stderrContains: [command not found]
      message: "Programs cannot be installed. These are here: {packages}."
    - stderrContains: [Network is unreachable, Temporary failure in name resolution, Name or service not known, No route to host, Could not resolve host, EAI_AGAIN]
      withoutNetwork: true
      message: This run had no network, so connections and DNS lookups fail. Pass data in as stdin, variables or files.
  installer:
    command: [/usr/bin/python3, -I, -S, /opt/sandglass/installer/install.py]
    indexes: [pypi, npm]
    env:
      NODE_OPTIONS: --require=/opt/sandglass/packages.cjs $NODE_OPTIONS
      PATH: "/opt/sandglass/bin:\
        /sandglass/packages/python/bin:/sandglass/packages/node/node_modules/.bin:\
        /sandglass/runner-packages/python/bin:/sandglass/runner-packages/node/node_modules/.bin:\
        $PATH"
    hints:
      - stderrContains: [ModuleNotFoundError]
        message: Install a package with `pip install NAME`, or name it in `packages`. Its name on PyPI may differ from the module's.
      - stderrContains: [Cannot find module, Cannot find package]
        message: Install a package with `npm install NAME`, or put npm:NAME in `packages`.
      # These two are repeated from above, as the last one would hide them.
      - stderrContains: ["$'\\r'", "^M: bad interpreter"]
        message: A script has Windows line ends. Mend it with sed -i 's/\r$//' FILE.
      - stderrContains: ["valgrind: command not found", "gdb: command not found"]
        message: There is no valgrind or gdb. Build with -g -fsanitize=address,undefined, which reports memory errors with their lines.
      - stderrContains: [command not found]
        message: "There is no apt, but pip and npm can install the programs that they have. These are here: {packages}."
  canary: echo $((6 * 7))
  resources: {cpuMillis: 1000, memoryMb: 2048}
  pools:
    - {name: plain, min: 1, max: 10}
