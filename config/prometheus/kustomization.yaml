# Needs the Prometheus Operator's CRDs. See docs/metrics.md.
resources:
  - monitor.yaml
  - alerts.yaml
