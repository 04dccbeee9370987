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
  secretRefs: [password]
  outputs:
    address: { kind: Service, name: '{release}-db', path: spec.clusterIP }
