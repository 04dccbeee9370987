apiVersion: v2
name: database
description: One MariaDB server with a volume and a generated password
version: 0.1.0
appVersion: "11.4"
