replicas: 1
# Random when empty.
password: ''
# Written to a ConfigMap, with their Go types.
settings: {}
# Adds a hook that waits until its Job is resumed.
hold: false
