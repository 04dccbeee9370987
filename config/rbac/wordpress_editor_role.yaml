# Made by chartwright generate (55eea46978e3). Edit it by a patch, or delete this line to own it.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: wordpress-editor-role
rules:
  - apiGroups: [""]
    resources:
      - events
    verbs: [get, list, watch]
  - apiGroups: [demo.chartwright.io]
    resources:
      - wordpresses
    verbs: [get, list, watch, create, update, patch, delete]
  - apiGroups: [demo.chartwright.io]
    resources:
      - wordpresses/status
    verbs: [get]
