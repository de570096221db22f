# A Pod with the workspace volume at /store, for backup and restore. The servers' own images have no shell.
apiVersion: v1
kind: Pod
metadata:
  name: store-shell
spec:
  restartPolicy: Never
  automountServiceAccountToken: false
  terminationGracePeriodSeconds: 1
  # A ReadWriteOnce volume can be mounted only on the node that has it already.
  affinity:
    podAffinity:
      preferredDuringSchedulingIgnoredDuringExecution:
        - weight: 100
          podAffinityTerm:
            topologyKey: kubernetes.io/hostname
            labelSelector:
              matchLabels: {app.kubernetes.io/instance: sandglass, app.kubernetes.io/component: operator}
  # The servers' user, so that they can read and write what is restored.
  securityContext:
    runAsNonRoot: true
    runAsUser: 65532
    runAsGroup: 65532
    fsGroup: 65532
    fsGroupChangePolicy: OnRootMismatch
    seccompProfile: {type: RuntimeDefault}
  containers:
    - name: shell
      image: docker.io/library/debian:trixie-slim
      command: [sleep, "7200"]
      workingDir: /store
      securityContext:
        allowPrivilegeEscalation: false
        capabilities: {drop: [ALL]}
      volumeMounts:
        - {name: store, mountPath: /store}
  volumes:
    - name: store
      persistentVolumeClaim: {claimName: sandglass-store}
