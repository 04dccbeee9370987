{{- define "wordpress.name" -}}
{{ .Release.Name | replace "." "-" | quote }}
{{- end }}

{{- define "wordpress.selector" -}}
app.kubernetes.io/name: wordpress
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{- define "wordpress.metadata" -}}
name: {{ include "wordpress.name" . }}
labels:
  {{- include "wordpress.selector" . | nindent 2 }}
  app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
  app.kubernetes.io/managed-by: {{ .Release.Service }}
{{- end }}
