# Python from the Containerfile beside this file, and none of the workbench's other languages.
runners:
  python:
    image: registry.example.com/team/python-slim:1
    description: Runs as a script, so only what it prints is returned. There is only the standard library.
    packages: []
    hints: []
    installer: {indexes: [pypi]}
    resources: {memoryMb: 256}
    pools: [{name: plain, min: 2, max: 10}]
  bash: {enabled: false}
  javascript: {enabled: false}
  c: {enabled: false}
  cpp: {enabled: false}
