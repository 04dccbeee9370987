configuration:
  # The address that visitors use. The Ingress takes its host and path from it.
  siteUrl: http://localhost
  database:
    # Host name of a MariaDB or MySQL server.
    host: localhost
    # Name of the database on that server.
    name: wordpress
    # The account that WordPress signs in with.
    user: wordpress
    # That account's password. Pods restart when it changes.
    password: ""

image:
  # Where the image comes from.
  repository: docker.io/library/wordpress
  # Empty for the chart's appVersion.
  tag: ""

# Number of pods, unless autoScalingEnabled is set.
replicaCount: 1

# Let a HorizontalPodAutoscaler choose the number of pods.
autoScalingEnabled: false

autoScaling:
  # Fewest pods.
  minReplicas: 1
  # Most pods.
  maxReplicas: 5
  # CPU use to aim for, as a percentage of the request.
  targetCpuPercent: 80

service:
  # How the site is exposed.
  type: ClusterIP
  # The Service's port.
  port: 80

ingress:
  # Route configuration.siteUrl to the site.
  enabled: false
  # Empty for the cluster's default class.
  className: ""
  # A Secret with the host's certificate. Empty for none.
  tlsSecretName: ""

# Requests and limits of the WordPress container.
resources:
  requests:
    cpu: 100m
    memory: 128Mi

# Annotations for the site's pods.
podAnnotations: {}
