- group: demo.chartwright.io
  version: v1alpha1
  kind: Database
  chart: ../../helm-charts/database
  releaseName: '{name}-db'
  rollout: { maxConcurrent: 25% }
  operations:
    verify:
      description: Asks Prometheus whether the release has been up for two minutes
      after: [chartUpgrade]
      params:
        prometheus: { default: 'http://prometheus-operated.monitoring:9090' }
      steps:
        - { apply: ask-prometheus.yaml, timeout: 15m }
