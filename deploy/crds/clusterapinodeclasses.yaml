# Generated from the models by `kubestow crds --write deploy/crds`. Do not edit.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: clusterapinodeclasses.kubestow.io
spec:
  group: kubestow.io
  scope: Cluster
  names:
    kind: ClusterAPINodeClass
    listKind: ClusterAPINodeClassList
    plural: clusterapinodeclasses
    singular: clusterapinodeclass
    categories:
    - kubestow
  versions:
  - name: v1alpha1
    served: true
    storage: true
    subresources:
      status: {}
    additionalPrinterColumns:
    - name: Unused
      type: string
      jsonPath: .status.machineDeployments[?(@.problem)].name
      priority: 1
    - name: Ready
      type: string
      jsonPath: .status.conditions[?(@.type=="Ready")].status
    - name: Age
      type: date
      jsonPath: .metadata.creationTimestamp
    - name: Message
      type: string
      jsonPath: .status.conditions[?(@.type=="Ready")].message
      priority: 1
    schema:
      openAPIV3Schema:
        description: Which of Cluster API's MachineDeployments a pool's nodes are made from.
        type: object
        required:
        - spec
        properties:
          apiVersion:
            type: string
          metadata:
            type: object
          kind:
            type: string
          spec:
            type: object
            properties:
              machineDeploymentSelector:
                description: Selects among the cluster's MachineDeployments. If unset, those with Cluster Autoscaler's
                  max-size.
                type: object
                properties:
                  matchLabels:
                    description: Labels that it must have.
                    type: object
                    additionalProperties:
                      type: string
                  matchExpressions:
                    description: Tests that its labels must all pass.
                    type: array
                    items:
                      type: object
                      required:
                      - key
                      - operator
                      properties:
                        key:
                          description: A label of the MachineDeployment.
                          type: string
                        operator:
                          description: How the label is tested.
                          type: string
                          enum:
                          - In
                          - NotIn
                          - Exists
                          - DoesNotExist
                        values:
                          description: At least one for In and NotIn, and none otherwise.
                          type: array
                          items:
                            type: string
                      x-kubernetes-preserve-unknown-fields: true
                x-kubernetes-preserve-unknown-fields: true
            x-kubernetes-preserve-unknown-fields: true
          status:
            description: What the selector found, and whether nodes can be launched.
            type: object
            properties:
              machineDeployments:
                type: array
                items:
                  type: object
                  required:
                  - name
                  properties:
                    name:
                      description: A selected MachineDeployment.
                      type: string
                    failureDomains:
                      description: Where it launches.
                      type: array
                      items:
                        type: string
                    maxMachines:
                      description: Its maximum size, less its own replicas. Unset if it has no maximum.
                      type: integer
                    problem:
                      description: Why nothing is launched from it.
                      type: string
                  x-kubernetes-preserve-unknown-fields: true
              conditions:
                type: array
                items:
                  type: object
                  required:
                  - type
                  - status
                  properties:
                    type:
                      type: string
                    status:
                      type: string
                      enum:
                      - 'True'
                      - 'False'
                      - Unknown
                    reason:
                      type: string
                    message:
                      type: string
                    lastTransitionTime:
                      type: string
                    observedGeneration:
                      type: integer
            x-kubernetes-preserve-unknown-fields: true
        x-kubernetes-preserve-unknown-fields: true
