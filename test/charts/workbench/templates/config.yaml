{{- if .Values.refuse }}{{ fail .Values.refuse }}{{ end }}
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ .Release.Name }}
data:
  greeting: {{ .Values.greeting | quote }}
  {{- range $key, $value := .Values.echo }}
  echo.{{ $key }}: {{ printf "%s %v" (kindOf $value) $value | toJson }}
  {{- end }}
---
apiVersion: v1
kind: Service
metadata:
  name: {{ .Release.Name | replace "." "-" }}
spec:
  selector:
    app: {{ .Release.Name }}
  ports:
    - name: http
      port: {{ .Values.port }}
