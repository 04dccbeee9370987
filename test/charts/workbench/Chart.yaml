apiVersion: v2
name: workbench
description: A chart whose values can ask for any behaviour that a test needs
version: 1.0.0
appVersion: "1.0"
