resources:
  - manager.yaml
images:
  - name: controller
    newName: chartwright-demo
    newTag: 0.0.1
