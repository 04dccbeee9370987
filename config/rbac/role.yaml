# Made by chartwright generate (a346d5a811d5). Edit it by a patch, or delete this line to own it.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: manager-role
rules:
  - apiGroups: [""]
    resources:
      - configmaps
    verbs: [get, list, watch]
  - apiGroups: [""]
    resources:
      - events
    verbs: [create, patch]
  - apiGroups: [""]
    resources:
      - namespaces
      - pods/log
    verbs: [get]
  - apiGroups: [""]
    resources:
      - persistentvolumeclaims
      - secrets
      - services
    verbs: [get, list, watch, create, update, patch, delete]
  - apiGroups: [""]
    resources:
      - pods
    verbs: [get, list, watch, delete]
  - apiGroups: [apiextensions.k8s.io]
    resources:
      - customresourcedefinitions
    resourceNames:
      - databaseoperations.demo.chartwright.io
    verbs: [get]
  - apiGroups: [apiextensions.k8s.io]
    resources:
      - customresourcedefinitions
    resourceNames:
      - databases.demo.chartwright.io
    verbs: [get]
  - apiGroups: [apiextensions.k8s.io]
    resources:
      - customresourcedefinitions
    resourceNames:
      - wordpresses.demo.chartwright.io
    verbs: [get]
  - apiGroups: [apps]
    resources:
      - deployments
      - statefulsets
    verbs: [get, list, watch, create, update, patch, delete]
  - apiGroups: [autoscaling]
    resources:
      - horizontalpodautoscalers
    verbs: [get, list, watch, create, update, patch, delete]
  - apiGroups: [batch]
    resources:
      - jobs
    verbs: [get, list, watch, create, update, patch, delete]
  - apiGroups: [demo.chartwright.io]
    resources:
      - databaseoperations
    verbs: [get, list, watch, create, patch, delete]
  - apiGroups: [demo.chartwright.io]
    resources:
      - databaseoperations/status
    verbs: [update, patch]
  - apiGroups: [demo.chartwright.io]
    resources:
      - databases
      - wordpresses
    verbs: [get, list, watch, patch]
  - apiGroups: [demo.chartwright.io]
    resources:
      - databases/finalizers
      - wordpresses/finalizers
    verbs: [update]
  - apiGroups: [demo.chartwright.io]
    resources:
      - databases/status
      - wordpresses/status
    verbs: [get, patch]
  - apiGroups: [networking.k8s.io]
    resources:
      - ingresses
    verbs: [get, list, watch, create, update, patch, delete]
