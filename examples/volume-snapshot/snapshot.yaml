{{- $name := include "database.name" . }}
{{- $server := .Values.serverName | default $name | trunc 52 | trimAll "-" }}
apiVersion: snapshot.storage.k8s.io/v1
kind: VolumeSnapshot
metadata:
  name: {{ $name }}
spec:
  source:
    persistentVolumeClaimName: data-{{ $server }}-0
