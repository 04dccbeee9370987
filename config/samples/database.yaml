apiVersion: demo.chartwright.io/v1alpha1
kind: Database
metadata:
  name: client-x
spec:
  storage:
    size: 2Gi
