apiVersion: v2
name: legacy
description: What an operator made with Operator SDK might install, with a subchart and a random password
version: 1.0.0
dependencies:
  - name: cache
    version: 1.0.0
