apiVersion: apps/v1
kind: {{ .Values.workload }}
metadata:
  name: {{ .Release.Name }}
  annotations:
    quotas: {{ len (lookup "v1" "ResourceQuota" .Release.Namespace "") | quote }}
spec:
  selector:
    matchLabels: { app: {{ .Release.Name }} }
  template:
    metadata:
      labels: { app: {{ .Release.Name }} }
    spec:
      containers:
        - { name: app, image: example.org/app:1.0.0 }
{{- if .Values.host }}
---
apiVersion: {{ include "sprawling.ingressApi" . }}
kind: Ingress
metadata:
  name: {{ .Release.Name }}
spec:
  rules:
    - host: {{ .Values.host }}
---
apiVersion: sprawling.example.org/v1
kind: Mouse
metadata:
  name: {{ .Release.Name }}
{{- end }}
