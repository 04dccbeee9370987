# How many pods run.
replicas: 1
mode: fast
image:
  repository: example.org/typed
password: change-me
