{{- if .Values.upgradeCheck.enabled }}
{{- $name := include "database.name" . }}
apiVersion: batch/v1
kind: Job
metadata:
  name: {{ $name }}-check
  labels:
    {{- include "database.labels" . | nindent 4 }}
  annotations:
    helm.sh/hook: pre-upgrade
    helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded
spec:
  backoffLimit: 0
  template:
    metadata:
      labels:
        app.kubernetes.io/name: database-check
        app.kubernetes.io/instance: {{ .Release.Name | quote }}
      {{- with .Values.upgradeCheck.podAnnotations }}
      annotations:
        {{- toYaml . | nindent 8 }}
      {{- end }}
    spec:
      restartPolicy: Never
      automountServiceAccountToken: false
      containers:
        - name: check
          image: {{ include "database.image" . }}
          command: [mariadb-check, --host={{ $name }}, --user=root, --all-databases]
          env:
            - name: MYSQL_PWD
              valueFrom:
                secretKeyRef: { name: {{ $name }}, key: root-password }
{{- end }}
