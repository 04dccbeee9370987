# Made by chartwright generate (ee03e4ec192f). Edit it by a patch, or delete this line to own it.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: database-viewer-role
rules:
  - apiGroups: [demo.chartwright.io]
    resources:
      - databases
    verbs: [get, list, watch]
  - apiGroups: [demo.chartwright.io]
    resources:
      - databases/status
    verbs: [get]
