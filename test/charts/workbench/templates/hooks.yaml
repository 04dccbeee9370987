{{- range $event, $outcome := .Values.hooks }}
---
apiVersion: batch/v1
kind: Job
metadata:
  name: {{ $.Release.Name }}-{{ $event }}-{{ $.Release.Revision }}
  labels:
    hook-of: {{ $.Release.Name }}
  annotations:
    helm.sh/hook: {{ $event }}
spec:
  backoffLimit: 0
  template:
    metadata:
      {{- if ne $outcome "Succeed" }}
      annotations:
        sandbox.chartwright.io/outcome: {{ $outcome }}
      {{- end }}
      labels:
        hook-of: {{ $.Release.Name }}
    spec:
      restartPolicy: Never
      containers:
        - name: hook
          image: example.test/hook:1
{{- end }}
