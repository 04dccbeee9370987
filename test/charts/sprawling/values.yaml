workload: Deployment
# Set to a host name to get an Ingress.
host: ""
watchNodes: false
reads: [endpoints]
disk:
  enabled: false
