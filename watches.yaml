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
  outputs:
    address: { kind: Service, name: '{release}', path: spec.clusterIP }
