# In place of config/default: the operator serves its own namespace only, and has no rights outside it.
namespace: chartwright-demo-system
namePrefix: chartwright-demo-
resources:
  - ../crd
  - ../rbac
  - ../manager
  - role_binding.yaml
  - role.yaml
patches:
  - target: { kind: ClusterRoleBinding }
    patch: '{ $patch: delete, apiVersion: v1, kind: Any, metadata: { name: any } }'
  - target: { kind: ClusterRole, name: manager-role|metrics-auth-role }
    patch: '{ $patch: delete, apiVersion: v1, kind: Any, metadata: { name: any } }'
  # Releases share this namespace, and not every chart meets the restricted level.
  - target: { kind: Namespace }
    patch: |
      - { op: remove, path: /metadata/labels/pod-security.kubernetes.io~1enforce }
  - patch: |
      apiVersion: apps/v1
      kind: Deployment
      metadata: { name: controller-manager, namespace: system }
      spec:
        template:
          spec:
            containers:
              - name: manager
                env:
                  - name: WATCH_NAMESPACE
                    valueFrom: { fieldRef: { fieldPath: metadata.namespace } }
