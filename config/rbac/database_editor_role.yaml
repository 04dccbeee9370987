# Made by chartwright generate (0b14879ffa9c). Edit it by a patch, or delete this line to own it.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: database-editor-role
rules:
  - apiGroups: [""]
    resources:
      - events
    verbs: [get, list, watch]
  - apiGroups: [demo.chartwright.io]
    resources:
      - databaseoperations
      - databases
    verbs: [get, list, watch, create, update, patch, delete]
  - apiGroups: [demo.chartwright.io]
    resources:
      - databaseoperations/status
      - databases/status
    verbs: [get]
