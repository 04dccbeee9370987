# Scrapes an operator that runs with --metrics-bind-address=:8443 --metrics-secure --metrics-require-rbac,
# behind a Service labelled as Operator SDK scaffolds it.
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  name: chartwright
spec:
  selector:
    matchLabels:
      control-plane: controller-manager
  endpoints:
    - port: https
      scheme: https
      path: /metrics
      bearerTokenFile: /var/run/secrets/kubernetes.io/serviceaccount/token
      tlsConfig:
        # The operator signs its own certificate unless you mount one. With one, name its authority here.
        insecureSkipVerify: true
