apiVersion: demo.chartwright.io/v1alpha1
kind: Wordpress
metadata:
  # A release is named after its resource, so this cannot share the Database's name.
  name: client-x-site
  annotations:
    chartwright.io/depends-on: Database/client-x
spec:
  autoScalingEnabled: true
  configuration:
    siteUrl: https://example.com/client-x
    database:
      host: client-x-db
      password:
        valueFrom:
          secretKeyRef: { name: client-x-db, key: password }
