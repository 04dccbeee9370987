apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "wordpress.metadata" . | nindent 2 }}
spec:
  {{- if not .Values.autoScalingEnabled }}
  replicas: {{ .Values.replicaCount }}
  {{- end }}
  selector:
    matchLabels:
      {{- include "wordpress.selector" . | nindent 6 }}
  template:
    metadata:
      labels:
        {{- include "wordpress.selector" . | nindent 8 }}
      annotations:
        checksum/secret: {{ include (print .Template.BasePath "/secret.yaml") . | sha256sum | quote }}
        {{- with .Values.podAnnotations }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
    spec:
      automountServiceAccountToken: false
      containers:
        - name: wordpress
          image: {{ printf "%s:%s" .Values.image.repository (.Values.image.tag | default .Chart.AppVersion) | quote }}
          ports:
            - name: http
              containerPort: 80
          env:
            {{- with .Values.configuration }}
            - name: SITE_URL
              value: {{ .siteUrl | quote }}
            - name: WORDPRESS_DB_HOST
              value: {{ .database.host | quote }}
            - name: WORDPRESS_DB_NAME
              value: {{ .database.name | quote }}
            - name: WORDPRESS_DB_USER
              value: {{ .database.user | quote }}
            {{- end }}
            - name: WORDPRESS_DB_PASSWORD
              valueFrom:
                secretKeyRef:
                  name: {{ include "wordpress.name" . }}
                  key: database-password
            - name: WORDPRESS_CONFIG_EXTRA
              value: define('WP_HOME', getenv('SITE_URL')); define('WP_SITEURL', getenv('SITE_URL'));
          readinessProbe:
            tcpSocket:
              port: http
          {{- with .Values.resources }}
          resources:
            {{- toYaml . | nindent 12 }}
          {{- end }}
