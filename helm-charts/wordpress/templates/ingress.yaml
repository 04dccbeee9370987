{{- if .Values.ingress.enabled }}
{{- $url := urlParse .Values.configuration.siteUrl }}
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  {{- include "wordpress.metadata" . | nindent 2 }}
spec:
  {{- with .Values.ingress.className }}
  ingressClassName: {{ quote . }}
  {{- end }}
  {{- with .Values.ingress.tlsSecretName }}
  tls:
    - hosts: [{{ quote $url.hostname }}]
      secretName: {{ quote . }}
  {{- end }}
  rules:
    - host: {{ quote $url.hostname }}
      http:
        paths:
          - path: {{ $url.path | default "/" | quote }}
            pathType: Prefix
            backend:
              service:
                name: {{ include "wordpress.name" . }}
                port:
                  name: http
{{- end }}
