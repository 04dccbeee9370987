# Made by chartwright generate (79458fac338f). Edit it by a patch, or delete this line to own it.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: wordpress-viewer-role
rules:
  - apiGroups: [demo.chartwright.io]
    resources:
      - wordpresses
    verbs: [get, list, watch]
  - apiGroups: [demo.chartwright.io]
    resources:
      - wordpresses/status
    verbs: [get]
