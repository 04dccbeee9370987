# Made by chartwright generate (7d2d2846597a). Edit it by a patch, or delete this line to own it.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: databases.demo.chartwright.io
spec:
  group: demo.chartwright.io
  names:
    kind: Database
    listKind: DatabaseList
    plural: databases
    singular: database
  scope: Namespaced
  versions:
    - name: v1alpha1
      served: true
      storage: true
      subresources:
        status: {}
      additionalPrinterColumns:
        - name: Ready
          type: string
          jsonPath: .status.conditions[?(@.type=="Ready")].status
        - name: Available
          type: string
          jsonPath: .status.conditions[?(@.type=="Available")].status
        - name: Reason
          type: string
          jsonPath: .status.conditions[?(@.type=="Ready")].reason
        - name: Chart Version
          type: string
          jsonPath: .status.deployedRelease.chartVersion
        - name: Revision
          type: integer
          jsonPath: .status.deployedRelease.revision
        - name: Age
          type: date
          jsonPath: .metadata.creationTimestamp
      schema:
        openAPIV3Schema:
          description: A Helm release of the database chart.
          type: object
          properties:
            apiVersion:
              type: string
            kind:
              type: string
            metadata:
              type: object
            spec:
              description: Values for the database chart. Each one left out keeps the chart's default.
              type: object
              nullable: true
              x-kubernetes-preserve-unknown-fields: true
              properties:
                database:
                  description: Name of the database that is made at the first start.
                  nullable: true
                  x-kubernetes-preserve-unknown-fields: true
                user:
                  description: The account that owns it, also made at the first start.
                  nullable: true
                  x-kubernetes-preserve-unknown-fields: true
                password:
                  description: |-
                    That account's password. When empty, one is generated and then kept. Set a new one to rotate it.
                    Also takes valueFrom, with a secretKeyRef or a configMapKeyRef.
                  nullable: true
                  x-kubernetes-preserve-unknown-fields: true
                serverName:
                  description: Name of the StatefulSet, and so of its volume claim. Empty for the release's name. A new name gets an empty volume.
                  nullable: true
                  x-kubernetes-preserve-unknown-fields: true
                image:
                  type: object
                  nullable: true
                  x-kubernetes-preserve-unknown-fields: true
                  properties:
                    repository:
                      description: Where the image comes from.
                      nullable: true
                      x-kubernetes-preserve-unknown-fields: true
                    tag:
                      description: Empty for the chart's appVersion.
                      nullable: true
                      x-kubernetes-preserve-unknown-fields: true
                storage:
                  type: object
                  nullable: true
                  x-kubernetes-preserve-unknown-fields: true
                  properties:
                    size:
                      description: Size of the volume. It can be raised later if the storage class allows expansion.
                      nullable: true
                      x-kubernetes-preserve-unknown-fields: true
                    className:
                      description: Empty for the cluster's default class.
                      nullable: true
                      x-kubernetes-preserve-unknown-fields: true
                upgradeCheck:
                  type: object
                  nullable: true
                  x-kubernetes-preserve-unknown-fields: true
                  properties:
                    enabled:
                      description: |-
                        Run mariadb-check before each upgrade, and refuse the upgrade if it fails.
                        Chart default: true
                      nullable: true
                      x-kubernetes-preserve-unknown-fields: true
                    podAnnotations:
                      description: Annotations for the check's pod.
                      nullable: true
                      x-kubernetes-preserve-unknown-fields: true
                resources:
                  description: Requests and limits of the server's container.
                  nullable: true
                  x-kubernetes-preserve-unknown-fields: true
                  properties:
                    requests:
                      nullable: true
                      x-kubernetes-preserve-unknown-fields: true
                      properties:
                        cpu:
                          nullable: true
                          x-kubernetes-preserve-unknown-fields: true
                        memory:
                          nullable: true
                          x-kubernetes-preserve-unknown-fields: true
                podAnnotations:
                  description: Annotations for the server's pod.
                  nullable: true
                  x-kubernetes-preserve-unknown-fields: true
            status:
              description: The release's conditions, history, inventory and outputs.
              type: object
              x-kubernetes-preserve-unknown-fields: true
