{{- define "sprawling.ingressApi" -}}
{{ .Capabilities.APIVersions.Has "networking.k8s.io/v1" | ternary "networking.k8s.io/v1" "extensions/v1beta1" }}
{{- end }}
