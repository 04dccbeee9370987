# Every replica reports the state of the fleet, so the rules take the maximum over an operator's pods.
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: chartwright
spec:
  groups:
    - name: chartwright
      rules:
        # Unless a scrape has honorLabels, Prometheus renames a resource's namespace to exported_namespace.
        - alert: ChartwrightReleaseUnavailable
          expr: max by (namespace, exported_namespace, job, kind, name) (chartwright_release_unavailable) > 0
          for: 10m
          labels: { severity: critical }
          annotations:
            summary: 'The workloads of {{ $labels.kind }} {{ or $labels.exported_namespace $labels.namespace }}/{{ $labels.name }} are not healthy.'
            description: The message of its Available condition names them. "chartwright status" shows its last change.
        - alert: ChartwrightReleaseStalled
          expr: max by (namespace, exported_namespace, job, kind, name) (chartwright_release_stalled) > 0
          for: 5m
          labels: { severity: warning }
          annotations:
            summary: '{{ $labels.kind }} {{ or $labels.exported_namespace $labels.namespace }}/{{ $labels.name }} waits for a person.'
            description: The message of its Stalled condition names the remedy.
        - alert: ChartwrightReleaseFailing
          expr: max by (namespace, job, kind, state) (chartwright_releases{state=~"failed|unhealthy"}) > 0
          for: 15m
          labels: { severity: warning }
          annotations:
            summary: '{{ $value }} of kind {{ $labels.kind }} are {{ $labels.state }}.'
            description: '"chartwright status --failing -A" lists them, each with the cause.'
        - alert: ChartwrightRolloutHalted
          expr: max by (namespace, job, kind, resource_namespace, resource_name) (chartwright_rollout_halted) > 0
          for: 1m
          labels: { severity: critical }
          annotations:
            summary: 'A rollout halted at {{ $labels.kind }} {{ $labels.resource_namespace }}/{{ $labels.resource_name }}.'
            description: The other resources of that kind stay as they are until it is mended or the chart changes.
        - alert: ChartwrightDriftContested
          expr: sum by (namespace, job, kind) (increase(chartwright_drift_total{result="contested"}[30m])) > 0
          labels: { severity: warning }
          annotations:
            summary: 'Another controller keeps changing the objects of a {{ $labels.kind }}.'
            description: An event on the resource names the paths. List them under drift.ignore, or stop the other.
        - alert: ChartwrightWatchFailing
          expr: max by (namespace, job, resource) (chartwright_watch_failing_seconds) > 120
          labels: { severity: critical }
          annotations:
            summary: 'The operator does not see changes to {{ $labels.resource }}.'
            description: Its log has the API server's error.
        - alert: ChartwrightConfigurationBroken
          expr: max by (namespace, job) (chartwright_configuration_broken) > 0
          for: 5m
          labels: { severity: critical }
          annotations:
            summary: The watches file has a fault, so the operator would not survive a restart.
            description: It goes on with the last good file. Its log names the line.
        - alert: ChartwrightChartSourceFailing
          expr: max by (namespace, job, kind) (chartwright_chart_source_failing) > 0
          for: 15m
          labels: { severity: warning }
          annotations:
            summary: 'The chart for {{ $labels.kind }} cannot be read or fetched.'
            description: Running releases are not affected. The operator's log has the cause.
        - alert: ChartwrightOperationFailed
          expr: max by (namespace, job, kind, resource_namespace, resource_name, operation) (chartwright_operation_failed) > 0
          for: 5m
          labels: { severity: warning }
          annotations:
            summary: 'The last {{ $labels.operation }} of {{ $labels.kind }} {{ $labels.resource_namespace }}/{{ $labels.resource_name }} has failed.'
            description: '"chartwright status" names the run, whose message has the cause.'
        - alert: ChartwrightOperationOverdue
          expr: max by (namespace, job, kind, resource_namespace, resource_name, operation) (chartwright_operation_overdue_seconds) > 7200
          for: 5m
          labels: { severity: critical }
          annotations:
            summary: 'The scheduled {{ $labels.operation }} of {{ $labels.kind }} {{ $labels.resource_namespace }}/{{ $labels.resource_name }} is two hours overdue.'
            description: No run has succeeded since it was due. Look for a run that has failed, hangs or waits.
        - alert: ChartwrightQueueStuck
          expr: max by (namespace, job, kind) (chartwright_queue_depth) > 0
          for: 30m
          labels: { severity: warning }
          annotations:
            summary: 'The queue for {{ $labels.kind }} has not been empty for half an hour.'
            description: Look for hooks that hang, or give the operator more CPU and memory.
        - alert: ChartwrightNoLeader
          expr: max by (namespace, job, name) (leader_election_master_status and on (namespace, job, instance) chartwright_configuration_broken) == 0
          for: 5m
          labels: { severity: critical }
          annotations:
            summary: 'No Chartwright pod holds the Lease {{ $labels.name }}.'
            description: Either another program holds it, or the operator may not write it. Its log says which.
