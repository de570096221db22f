# Adds Perl with `kubectl apply -f perl.yaml`. The image is Debian's own, unchanged: it has Perl's core and
# knows nothing of Sandglass, so an init container brings the supervisor.
apiVersion: sandglass.dev/v1alpha1
kind: Runner
metadata:
  name: perl
spec:
  image: docker.io/library/debian:trixie-slim
  version: "5.40"
  description: Only the modules of Debian's perl-base are installed. Set $| = 1 to keep output if a run times out.
  aliases: [pl]
  extensions: [pl]
  entrypoint: main.pl
  check: [perl, -c, "{file}"]
  run: [perl, "{file}"]
  hints:
    - stderrContains: ["Can't locate"]
      message: Modules cannot be installed.
  resources: {cpuMillis: 500, memoryMb: 256}
  pools:
    - {name: plain, min: 1, max: 4}
