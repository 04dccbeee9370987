apiVersion: v1
kind: Service
metadata:
  name: metrics-service
  namespace: system
  labels: { app.kubernetes.io/name: 'chartwright-demo', control-plane: controller-manager }
spec:
  selector: { app.kubernetes.io/name: 'chartwright-demo', control-plane: controller-manager }
  ports:
    - { name: https, port: 8443, targetPort: 8443 }
