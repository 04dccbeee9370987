{{- $name := printf "%s-%s" .Release.Namespace .Release.Name }}
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ $name }}
rules:
  - apiGroups: [""]
    resources: {{ toJson .Values.reads }}
    verbs: [get]
  {{- if .Values.watchNodes }}
  - apiGroups: [""]
    resources: {{ list "nodes" | toJson }}
    verbs: [watch]
  {{- end }}
  {{- if .Values.host }}
  - apiGroups:
      - networking.k8s.io
    resources:
      - ingresses/status
    verbs:
      - update
  - nonResourceURLs: [/logs]
    verbs: [get]
  {{- end }}
{{- range $index, $role := list $name "system:auth-delegator" }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: {{ $name }}-{{ $index }}
roleRef: { apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: "{{ $role }}" }
subjects:
  - { kind: ServiceAccount, name: default, namespace: {{ $.Release.Namespace }} }
{{- end }}
