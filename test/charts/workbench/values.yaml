greeting: hello
# Shown in the ConfigMap, each with the Go type that it arrived as.
echo:
  removable: default
workload: false
replicas: 1
image: example.test/app:1
podAnnotations: {}
# A port that the API server refuses fails an upgrade after it has begun.
port: 80
claim: false
password: ""
random: false
# Makes the template fail with this text.
refuse: ""
# Hook events, each with the outcome that the sandbox gives its pod.
hooks: {}
extraObjects: []
