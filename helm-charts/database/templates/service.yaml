apiVersion: v1
kind: Service
metadata:
  name: {{ include "database.name" . }}
  labels:
    {{- include "database.labels" . | nindent 4 }}
spec:
  selector:
    {{- include "database.selector" . | nindent 4 }}
  ports:
    - name: mysql
      port: 3306
      targetPort: mysql
