# Made by chartwright generate (7b6cca7cf137). Edit it by a patch, or delete this line to own it.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: wordpress-editor-role
rules:
  - apiGroups: [demo.chartwright.io]
    resources:
      - wordpresses
    verbs: [get, list, watch, create, update, patch, delete]
  - apiGroups: [demo.chartwright.io]
    resources:
      - wordpresses/status
    verbs: [get]
