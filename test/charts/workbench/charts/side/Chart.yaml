apiVersion: v2
name: side
version: 1.0.0
