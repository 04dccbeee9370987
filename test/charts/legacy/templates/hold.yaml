{{- if .Values.hold }}
apiVersion: batch/v1
kind: Job
metadata:
  name: {{ .Release.Name }}-hold
  annotations:
    helm.sh/hook: pre-install
spec:
  suspend: true
  template:
    spec:
      restartPolicy: Never
      containers:
        - name: hold
          image: example.test/hold:1
{{- end }}
