# Metrics go over HTTPS, to those who have the metrics-reader role.
- { op: add, path: /spec/template/spec/containers/0/args/-, value: '--metrics-bind-address=:8443' }
- { op: add, path: /spec/template/spec/containers/0/args/-, value: --metrics-secure }
- { op: add, path: /spec/template/spec/containers/0/args/-, value: --metrics-require-rbac }
