apiVersion: v1
kind: Secret
metadata:
  {{- include "wordpress.metadata" . | nindent 2 }}
data:
  database-password: {{ .Values.configuration.database.password | default "" | b64enc | quote }}
