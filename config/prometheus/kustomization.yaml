# Needs the Prometheus Operator's CRDs. See docs/running.md.
resources:
  - monitor.yaml
  - alerts.yaml
