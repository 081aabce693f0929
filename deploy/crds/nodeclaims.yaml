# Generated from the models by `kubestow crds --write deploy/crds`. Do not edit.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: nodeclaims.kubestow.io
spec:
  group: kubestow.io
  scope: Cluster
  names:
    kind: NodeClaim
    listKind: NodeClaimList
    plural: nodeclaims
    singular: nodeclaim
    categories:
    - kubestow
  versions:
  - name: v1alpha1
    served: true
    storage: true
    subresources:
      status: {}
    additionalPrinterColumns:
    - name: Pool
      type: string
      jsonPath: .spec.nodePool
    - name: Type
      type: string
      jsonPath: .status.offering.instanceType
    - name: Zone
      type: string
      jsonPath: .status.offering.zone
    - name: Capacity
      type: string
      jsonPath: .status.offering.capacityType
    - name: Cost/h
      type: number
      jsonPath: .status.offering.hourlyCost
    - name: Unit
      type: string
      jsonPath: .status.offering.costUnit
    - name: Node
      type: string
      jsonPath: .status.nodeName
    - name: Phase
      type: string
      jsonPath: .status.phase
    - name: Ready
      type: string
      jsonPath: .status.conditions[?(@.type=="Ready")].status
    - name: Drifted
      type: string
      jsonPath: .status.conditions[?(@.type=="Drifted")].status
    - name: Age
      type: date
      jsonPath: .metadata.creationTimestamp
    - name: ID
      type: string
      jsonPath: .status.providerID
      priority: 1
    schema:
      openAPIV3Schema:
        description: One node that Kubestow owns. Deleting the claim drains the node and ends its instance.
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
            required:
            - nodePool
            - offerings
            properties:
              nodePool:
                description: The pool that the node belongs to.
                type: string
              poolHash:
                description: A digest of the pool's template at the launch, by which drift is noticed.
                type: string
              nodeClass:
                description: The node class that it is launched with.
                type: string
              purpose:
                description: 'Why it was launched: pods, headroom, minNodes, trial, replacement or adopted.'
                type: string
              adopts:
                description: The provider ID of an instance that was found without a claim. Nothing is launched.
                type: string
              offerings:
                description: What the plan chose, followed by the fallbacks on which its pods fit as well.
                type: array
                minItems: 1
                items:
                  type: object
                  required: &id002
                  - instanceType
                  - zone
                  - capacityType
                  - hourlyCost
                  properties:
                    instanceType:
                      description: The instance type.
                      type: string
                    zone:
                      description: The zone.
                      type: string
                    capacityType:
                      description: How it is bought.
                      type: string
                      enum: &id003
                      - on-demand
                      - spot
                      - reserved
                    hourlyCost:
                      description: Its price an hour when it was chosen, with the pool's adjustments.
                      type: number
                    costUnit:
                      description: Of that price. It is in units if the catalog had no prices.
                      type: string
                      enum: &id004
                      - dollars
                      - units
                    perNodeCost:
                      description: What was added to that for disks and addresses, or by the pool's pricing.perNode.
                      type: number
                    capacityReservation:
                      description: The ID of the capacity reservation that it is in. That is paid for already, so
                        hourlyCost is 0.
                      type: string
                    reclaimTime:
                      description: When the cloud will begin to terminate the instances of that reservation, if
                        it will.
                      type: string
              node:
                description: The node as it is expected to be.
                type: object
                properties:
                  labels:
                    description: Written to the node when it registers.
                    type: object
                    additionalProperties:
                      type: string
                  annotations:
                    description: Written to the node when it registers.
                    type: object
                    additionalProperties:
                      type: string
                  taints:
                    description: The taints that it keeps.
                    type: array
                    items:
                      type: object
                      required: &id001
                      - key
                      - effect
                      properties:
                        key:
                          description: The taint's key.
                          type: string
                        value:
                          description: The taint's value.
                          type: string
                        effect:
                          description: The taint's effect.
                          type: string
                  startupTaints:
                    description: The taints that must go before pods are bound.
                    type: array
                    items:
                      type: object
                      required: *id001
                      properties:
                        key:
                          description: The taint's key.
                          type: string
                        value:
                          description: The taint's value.
                          type: string
                        effect:
                          description: The taint's effect.
                          type: string
                  capacity:
                    description: The predicted capacity.
                    type: object
                    additionalProperties:
                      type: string
                  allocatable:
                    description: The predicted allocatable.
                    type: object
                    additionalProperties:
                      type: string
                  attachLimits:
                    description: How many volumes it is predicted to take, by storage driver.
                    type: object
                    additionalProperties:
                      type: integer
                  slices:
                    description: The devices that each DRA driver is predicted to publish, as compressed JSON.
                    type: object
                    additionalProperties:
                      type: string
              terminationGraceSeconds:
                description: The pool's terminationGracePeriod at the launch.
                type: number
              expireAfter:
                description: The pool's expireAfter at the launch.
                type: string
              reservations:
                description: The pods that have a reservation here and are not bound yet.
                type: array
                items:
                  type: object
                  required:
                  - pod
                  properties:
                    pod:
                      description: NAMESPACE/NAME. With @moved after it, the room is for that pod's replacement.
                      type: string
                    uid:
                      description: The pod's UID.
                      type: string
                    owner:
                      description: KIND/NAME of the pod's controller.
                      type: string
                    shape:
                      description: A digest of what decides where the pod may go.
                      type: string
                    annotations:
                      description: What the pod is to be annotated with when it is bound, such as its GPU card.
                      type: object
                      additionalProperties:
                        type: string
          status:
            type: object
            properties:
              phase:
                description: Where the claim is in its life.
                type: string
                enum:
                - Pending
                - Launching
                - Launched
                - Registered
                - Ready
                - Draining
                - Terminating
              conditions:
                description: Launched, Registered, Ready and Drained, with the reason while False. Drifted, while
                  it is True.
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
              launch:
                description: The latest launch attempt.
                type: object
                properties:
                  number:
                    description: Counts the attempts. The cloud's idempotency token is derived from it and the request.
                    type: integer
                  request:
                    description: Exactly what is asked of the cloud, stored before the call. Empty once the outcome
                      is known.
                    type: string
                  refused:
                    description: TYPE/ZONE/CAPACITY-TYPE of the offerings that had no capacity.
                    type: array
                    items:
                      type: string
              providerID:
                description: The instance, as its Node's spec.providerID names it. With Cluster API, the name of
                  its Machine.
                type: string
              imageID:
                description: The image that it was launched from.
                type: string
              subnetID:
                description: The subnet that it was launched into.
                type: string
              securityGroupIDs:
                description: The security groups that it was launched with, whatever others have added since.
                type: array
                items:
                  type: string
              providerDetails:
                description: Whatever else the provider notes of the launch, to judge drift.
                type: object
                additionalProperties:
                  type: string
              nodeClassHash:
                description: A digest of the node class at the launch, by which drift is noticed.
                type: string
              offering:
                description: What was launched.
                type: object
                required: *id002
                properties:
                  instanceType:
                    description: The instance type.
                    type: string
                  zone:
                    description: The zone.
                    type: string
                  capacityType:
                    description: How it is bought.
                    type: string
                    enum: *id003
                  hourlyCost:
                    description: Its price an hour when it was chosen, with the pool's adjustments.
                    type: number
                  costUnit:
                    description: Of that price. It is in units if the catalog had no prices.
                    type: string
                    enum: *id004
                  perNodeCost:
                    description: What was added to that for disks and addresses, or by the pool's pricing.perNode.
                    type: number
                  capacityReservation:
                    description: The ID of the capacity reservation that it is in. That is paid for already, so
                      hourlyCost is 0.
                    type: string
                  reclaimTime:
                    description: When the cloud will begin to terminate the instances of that reservation, if it
                      will.
                    type: string
              nodeName:
                description: Its Node, once that has registered.
                type: string
              launchTime:
                description: When the cloud returned the instance.
                type: string
              readyTime:
                description: When the node was initialized.
                type: string
              lastPodEventTime:
                description: When a pod last came or went, to the minute. Kept only where consolidateAfter needs
                  it.
                type: string
              deadline:
                description: When the cloud will take the instance away, if it has given notice.
                type: string
        x-kubernetes-preserve-unknown-fields: true
