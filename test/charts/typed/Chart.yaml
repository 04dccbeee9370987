apiVersion: v2
name: typed
description: A chart whose values schema has references, unions and a subchart
version: 1.0.0
dependencies:
  - { name: store, version: 1.0.0, alias: cache }
