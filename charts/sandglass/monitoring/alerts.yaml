# A Prometheus rule file. The chart wraps it in a PrometheusRule, and it also loads as it is.
groups:
  - name: sandglass
    rules:
      - alert: SandglassNoLeader
        expr: absent(sandglass_leader == 1)
        for: 2m
        labels: {severity: critical}
        annotations: {summary: "No operator leads, so no code runs."}
      - alert: SandglassNoGateway
        expr: absent(sandglass_gateway_runs_waiting)
        for: 2m
        labels: {severity: critical}
        annotations: {summary: "No gateway can be scraped."}
      - alert: SandglassRunnerNotReady
        expr: min by (runner) (sandglass_runner_ready) == 0
        for: 10m
        labels: {severity: warning}
        annotations: {summary: "Sandboxes of {{ $labels.runner }} do not start. `kubectl describe runner` says why."}
      - alert: SandglassCanaryFailing
        expr: min by (runner) (sandglass_canary_ok) == 0
        for: 10m
        labels: {severity: warning}
        annotations: {summary: "The canary of {{ $labels.runner }} fails. `kubectl describe runner` says why."}
      - alert: SandglassRunsFailing
        # Other outcomes are the program's or the caller's doing.
        expr: >-
          sum(rate(sandglass_runs_total{outcome=~"Lost|Unavailable"}[5m])) / sum(rate(sandglass_runs_total[5m])) > 0.05
        for: 10m
        labels: {severity: warning}
        annotations: {summary: "More than 5% of runs are Lost or Unavailable."}
      - alert: SandglassRunsWaiting
        expr: histogram_quantile(0.9, sum by (le) (rate(sandglass_stage_seconds_bucket{stage="queue"}[5m]))) > 10
        for: 10m
        labels: {severity: warning}
        annotations: {summary: "A tenth of runs wait more than 10 s for a sandbox."}
      - alert: SandglassAdmissionPaused
        expr: max(sandglass_admission_paused) == 1
        for: 5m
        labels: {severity: warning}
        annotations: {summary: "New Executions are refused to protect etcd."}
      - alert: SandglassPodsStuck
        expr: max(sandglass_sandbox_pods{stage="stuck"}) > 0
        for: 10m
        labels: {severity: warning}
        annotations: {summary: "Deleted sandbox Pods do not go away. Look at their node."}
