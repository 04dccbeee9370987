{{- /* The query must return a series only if all is well. Replace it with one about your own errors or latency. */}}
{{- $query := printf "min(min_over_time(up{namespace=%q, service=%q}[2m])) == 1" .Release.Namespace .Release.Name }}
apiVersion: batch/v1
kind: Job
metadata:
  name: {{ .Release.Name }}-verify
spec:
  # Kubernetes waits twice as long before each try, so the last one comes after about five minutes.
  backoffLimit: 5
  template:
    spec:
      restartPolicy: Never
      containers:
        - name: query
          image: prom/prometheus:v3.5.0
          env:
            - { name: PROMETHEUS, value: {{ $params.prometheus | toJson }} }
            - { name: QUERY, value: {{ $query | toJson }} }
          command:
            - sh
            - -ec
            # promtool also succeeds if the answer is empty, as it is for a release that Prometheus does not know.
            - |
              answer=$(promtool query instant "$PROMETHEUS" "$QUERY")
              echo "${answer:-No series matches $QUERY}"
              test -n "$answer"
