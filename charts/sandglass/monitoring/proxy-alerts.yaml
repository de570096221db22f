# A Prometheus rule file for an installation that has the proxy. The chart then adds it to the PrometheusRule.
groups:
  - name: sandglass-proxy
    rules:
      - alert: SandglassNoProxy
        expr: absent(sandglass_proxy_open_connections)
        for: 2m
        labels: {severity: critical}
        annotations: {summary: "No proxy can be scraped. Without one, no run installs a package or reaches a host."}
      - alert: SandglassMirrorFailing
        # Other outcomes are the caller's or the policy's doing.
        expr: >-
          sum by (index) (rate(sandglass_proxy_mirror_requests_total{outcome="unavailable"}[5m]))
          / sum by (index) (rate(sandglass_proxy_mirror_requests_total[5m])) > 0.05
        for: 10m
        labels: {severity: warning}
        annotations: {summary: "More than 5% of requests to the {{ $labels.index }} mirror fail. `kubectl sandglass doctor proxy` says why."}
