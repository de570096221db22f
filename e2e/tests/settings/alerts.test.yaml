# For `promtool test rules`: no alert fires on a healthy installation, and each does on a broken one.
rule_files:
  - ../../../charts/sandglass/monitoring/alerts.yaml
  - ../../../charts/sandglass/monitoring/proxy-alerts.yaml
tests:
  - name: healthy, with a standby and with programs that fail
    interval: 1m
    input_series:
      - {series: 'sandglass_leader{pod="a"}', values: 1x20}
      - {series: 'sandglass_leader{pod="b"}', values: 0x20}
      - {series: sandglass_gateway_runs_waiting, values: 0x20}
      - {series: 'sandglass_runner_ready{runner="go"}', values: 1x20}
      - {series: 'sandglass_canary_ok{runner="go"}', values: 1x20}
      - {series: 'sandglass_runs_total{outcome="Error"}', values: 0+100x20}
      - {series: 'sandglass_runs_total{outcome="Lost"}', values: 0+1x20}
      - {series: 'sandglass_stage_seconds_bucket{stage="queue", le="1"}', values: 0+100x20}
      - {series: 'sandglass_stage_seconds_bucket{stage="queue", le="+Inf"}', values: 0+100x20}
      - {series: sandglass_admission_paused, values: 0x20}
      - {series: 'sandglass_sandbox_pods{stage="stuck"}', values: 0x20}
      - {series: sandglass_proxy_open_connections, values: 0x20}
      - {series: 'sandglass_proxy_mirror_requests_total{index="npm", outcome="denied"}', values: 0+100x20}
      - {series: 'sandglass_proxy_mirror_requests_total{index="npm", outcome="unavailable"}', values: 0+1x20}
    promql_expr_test:
      - {expr: ALERTS, eval_time: 20m, exp_samples: []}
  - name: broken in every way
    interval: 1m
    input_series:
      - {series: 'sandglass_leader{pod="b"}', values: 0x20}
      - {series: 'sandglass_runner_ready{runner="go"}', values: 0x20}
      - {series: 'sandglass_canary_ok{runner="go"}', values: 0x20}
      - {series: 'sandglass_runs_total{outcome="Ok"}', values: 0+100x20}
      - {series: 'sandglass_runs_total{outcome="Unavailable"}', values: 0+10x20}
      - {series: 'sandglass_stage_seconds_bucket{stage="queue", le="16"}', values: 0+50x20}
      - {series: 'sandglass_stage_seconds_bucket{stage="queue", le="+Inf"}', values: 0+100x20}
      - {series: sandglass_admission_paused, values: 1x20}
      - {series: 'sandglass_sandbox_pods{stage="stuck"}', values: 2x20}
      - {series: 'sandglass_proxy_mirror_requests_total{index="npm", outcome="unavailable"}', values: 0+10x20}
    promql_expr_test:
      - expr: count(ALERTS{alertstate="firing"})
        eval_time: 20m
        exp_samples: [{labels: "{}", value: 10}]
