# Yours to fill: rights that no chart shows, such as reading another operator's kinds for depends-on.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: extra-role
rules: []
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: extra-rolebinding
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: extra-role
subjects:
  - kind: ServiceAccount
    name: controller-manager
    namespace: system
