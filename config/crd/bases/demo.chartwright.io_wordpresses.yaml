# Made by chartwright generate (ddc6e0ba358e). Edit it by a patch, or delete this line to own it.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: wordpresses.demo.chartwright.io
spec:
  group: demo.chartwright.io
  names:
    kind: Wordpress
    listKind: WordpressList
    plural: wordpresses
    singular: wordpress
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
          description: A Helm release of the wordpress chart.
          type: object
          properties:
            apiVersion:
              type: string
            kind:
              type: string
            metadata:
              type: object
            spec:
              description: Values for the wordpress chart. Each one left out keeps the chart's default.
              type: object
              nullable: true
              x-kubernetes-preserve-unknown-fields: true
              properties:
                configuration:
                  type: object
                  nullable: true
                  x-kubernetes-preserve-unknown-fields: true
                  properties:
                    siteUrl:
                      description: The address that visitors use. The Ingress takes its host and path from it.
                      type: string
                      nullable: true
                      pattern: ^https?://[^/]+
                    database:
                      type: object
                      nullable: true
                      x-kubernetes-preserve-unknown-fields: true
                      properties:
                        host:
                          description: Host name of a MariaDB or MySQL server.
                          type: string
                          nullable: true
                          minLength: 1
                        name:
                          description: Name of the database on that server.
                          type: string
                          nullable: true
                          minLength: 1
                        user:
                          description: The account that WordPress signs in with.
                          type: string
                          nullable: true
                          minLength: 1
                        password:
                          description: |-
                            That account's password. Pods restart when it changes.
                            Also takes valueFrom, with a secretKeyRef or a configMapKeyRef.
                          nullable: true
                          x-kubernetes-preserve-unknown-fields: true
                image:
                  type: object
                  nullable: true
                  x-kubernetes-preserve-unknown-fields: true
                  properties:
                    repository:
                      description: Where the image comes from.
                      type: string
                      nullable: true
                      minLength: 1
                    tag:
                      description: Empty for the chart's appVersion.
                      type: string
                      nullable: true
                replicaCount:
                  description: |-
                    Number of pods, unless autoScalingEnabled is set.
                    Chart default: 1
                  type: integer
                  nullable: true
                  minimum: 0
                autoScalingEnabled:
                  description: |-
                    Let a HorizontalPodAutoscaler choose the number of pods.
                    Chart default: false
                  type: boolean
                  nullable: true
                autoScaling:
                  type: object
                  nullable: true
                  x-kubernetes-preserve-unknown-fields: true
                  properties:
                    minReplicas:
                      description: |-
                        Fewest pods.
                        Chart default: 1
                      type: integer
                      nullable: true
                      minimum: 1
                    maxReplicas:
                      description: |-
                        Most pods.
                        Chart default: 5
                      type: integer
                      nullable: true
                      minimum: 1
                    targetCpuPercent:
                      description: |-
                        CPU use to aim for, as a percentage of the request.
                        Chart default: 80
                      type: integer
                      nullable: true
                      minimum: 1
                service:
                  type: object
                  nullable: true
                  x-kubernetes-preserve-unknown-fields: true
                  properties:
                    type:
                      description: How the site is exposed.
                      type: string
                      nullable: true
                      allOf:
                        - enum: [ClusterIP, NodePort, LoadBalancer]
                    port:
                      description: |-
                        The Service's port.
                        Chart default: 80
                      type: integer
                      nullable: true
                      minimum: 1
                      maximum: 65535
                ingress:
                  type: object
                  nullable: true
                  x-kubernetes-preserve-unknown-fields: true
                  properties:
                    enabled:
                      description: |-
                        Route configuration.siteUrl to the site.
                        Chart default: false
                      type: boolean
                      nullable: true
                    className:
                      description: Empty for the cluster's default class.
                      type: string
                      nullable: true
                    tlsSecretName:
                      description: A Secret with the host's certificate. Empty for none.
                      type: string
                      nullable: true
                resources:
                  description: Requests and limits of the WordPress container.
                  type: object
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
                  description: Annotations for the site's pods.
                  type: object
                  nullable: true
                  additionalProperties:
                    type: string
                    nullable: true
            status:
              description: The release's conditions, history, inventory and outputs.
              type: object
              x-kubernetes-preserve-unknown-fields: true
