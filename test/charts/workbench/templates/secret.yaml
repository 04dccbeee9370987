{{- if or .Values.password .Values.random }}
apiVersion: v1
kind: Secret
metadata:
  name: {{ .Release.Name }}
stringData:
  password: {{ .Values.password | default (randAlphaNum 16) | quote }}
  {{- if .Values.random }}
  ca: {{ (genCA "workbench" 1).Cert | quote }}
  seen: {{ lookup "v1" "Secret" .Release.Namespace .Release.Name | empty | quote }}
  {{- end }}
{{- end }}
