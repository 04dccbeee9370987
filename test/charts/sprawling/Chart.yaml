apiVersion: v2
name: sprawling
description: A chart that needs many rights, most of them hidden from a plain rendering
version: 1.0.0
dependencies:
  - { name: disk, version: 1.0.0, condition: disk.enabled }
