namespace: chartwright-demo-system
namePrefix: chartwright-demo-
resources:
  - ../crd
  - ../rbac
  - ../manager
  - metrics_service.yaml
patches:
  - path: manager_metrics_patch.yaml
    target: { kind: Deployment, name: controller-manager }
