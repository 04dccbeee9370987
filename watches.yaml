- group: demo.chartwright.io
  version: v1alpha1
  kind: Wordpress
  chart: helm-charts/wordpress
  secretRefs: [configuration.database.password]
  outputs:
    address: { kind: Service, path: spec.clusterIP }

- group: demo.chartwright.io
  version: v1alpha1
  kind: Database
  chart: helm-charts/database
  # A site and its database share a name, and two releases in one namespace cannot.
  releaseName: '{name}-db'
  secretRefs: [password]
  # Deleting a Database leaves its volume and passwords, and a new one of that name takes them back.
  deletionPolicy: keep-data
  outputs:
    address: { kind: Service, name: '{release}', path: spec.clusterIP }
  operations:
    backup:
      description: Dump the database to its backup volume
      steps:
        - apply: operations/backup.yaml
      before: [chartUpgrade, delete]
      schedule: '0 3 * * *'
      keep: 7
    restore:
      description: Replace the database with a dump from its backup volume
      params:
        from: { type: string, required: true, pattern: '^[a-z0-9][a-z0-9.-]*$', description: The name of a backup run }
      steps:
        - apply: operations/find-backup.yaml
          timeout: 5m
        - scale: { kind: StatefulSet, replicas: 0 }
        - apply: operations/restore.yaml
      onFailure: stayDown
