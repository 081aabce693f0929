# Skip this file if NFD or RTE has already installed the kind.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: noderesourcetopologies.topology.node.k8s.io
  annotations:
    api-approved.kubernetes.io: https://github.com/kubernetes/enhancements/pull/1870
spec:
  group: topology.node.k8s.io
  scope: Cluster
  names:
    kind: NodeResourceTopology
    plural: noderesourcetopologies
    singular: noderesourcetopology
    shortNames: [node-res-topo]
  versions:
    - name: v1alpha2
      served: true
      storage: true
      schema:
        openAPIV3Schema:
          description: A node's NUMA zones, and what is free in each. It has the node's name.
          type: object
          required: [zones]
          properties:
            attributes: &attributes
              type: array
              items:
                type: object
                required: [name, value]
                properties:
                  name: {type: string}
                  value: {type: string}
            topologyPolicies:
              type: array
              items: {type: string}
            zones:
              type: array
              items:
                type: object
                required: [name, type]
                properties:
                  name: {type: string}
                  type: {type: string}
                  parent: {type: string}
                  attributes: *attributes
                  costs:
                    type: array
                    items:
                      type: object
                      required: [name, value]
                      properties:
                        name: {type: string}
                        value: {type: integer, format: int64}
                  resources:
                    type: array
                    items:
                      type: object
                      required: [name, capacity, allocatable, available]
                      properties:
                        name: {type: string}
                        capacity: {x-kubernetes-int-or-string: true}
                        allocatable: {x-kubernetes-int-or-string: true}
                        available: {x-kubernetes-int-or-string: true}
