{{- define "database.name" -}}
{{ .Release.Name | replace "." "-" }}
{{- end }}

{{- define "database.image" -}}
{{ printf "%s:%v" .Values.image.repository (.Values.image.tag | default .Chart.AppVersion) | quote }}
{{- end }}

{{- define "database.selector" -}}
app.kubernetes.io/name: database
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{- define "database.labels" -}}
{{ include "database.selector" . }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
{{- end }}

{{- define "database.sqlString" -}}
'{{ . | toString | replace "\\" "\\\\" | replace "'" "''" }}'
{{- end }}
