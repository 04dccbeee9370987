apiVersion: demo.chartwright.io/v1alpha1
kind: Wordpress
metadata:
  name: client-x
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
