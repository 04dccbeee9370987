- group: demo.chartwright.io
  version: v1alpha1
  kind: Database
  chart: ../../helm-charts/database
  releaseName: '{name}-db'
  deletionPolicy: keep-data
  operations:
    snapshot:
      description: Take a snapshot of the database's volume
      steps:
        - apply: snapshot.yaml
      before: [chartUpgrade]
