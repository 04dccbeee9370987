apiVersion: v2
name: wordpress
description: A WordPress site that keeps its content in an outside database
version: 0.1.0
appVersion: "6.8"
