# Generated from the models by `kubestow crds --write deploy/crds`. Do not edit.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: consolidationreports.kubestow.io
spec:
  group: kubestow.io
  scope: Cluster
  names:
    kind: ConsolidationReport
    listKind: ConsolidationReportList
    plural: consolidationreports
    singular: consolidationreport
    categories:
    - kubestow
  versions:
  - name: v1alpha1
    served: true
    storage: true
    subresources:
      status: {}
    additionalPrinterColumns:
    - name: Outcome
      type: string
      jsonPath: .status.outcome
    - name: Cause
      type: string
      jsonPath: .spec.causes
    - name: Before/h
      type: number
      jsonPath: .spec.costBefore
    - name: After/h
      type: number
      jsonPath: .status.costAfter
    - name: Saved/h
      type: number
      jsonPath: .status.savedByMoves
    - name: Bound/h
      type: number
      jsonPath: .spec.lowerBound
      priority: 1
    - name: Unit
      type: string
      jsonPath: .spec.costUnit
    - name: Removed
      type: integer
      jsonPath: .status.nodesRemoved
    - name: Added
      type: integer
      jsonPath: .status.nodesAdded
    - name: Moved
      type: integer
      jsonPath: .status.podsMoved
    - name: Age
      type: date
      jsonPath: .metadata.creationTimestamp
    - name: Message
      type: string
      jsonPath: .status.message
      priority: 1
    schema:
      openAPIV3Schema:
        description: 'One repack: the cost before and after, the moves, what blocked more, and the outcome.'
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
              causes:
                description: The causes of its removals.
                type: string
              costUnit:
                description: Of every price, cost and saving here and in the status. They are units if the catalog
                  had no prices.
                type: string
                enum:
                - dollars
                - units
              costBefore:
                description: The price of all pool nodes when it was planned, with capacity reservations and commitments.
                type: number
              costAfter:
                description: Their price once every step is done.
                type: number
              plannedSavings:
                description: costBefore less costAfter.
                type: number
              lowerBound:
                description: 'Proven: no nodes from the pools run the same pods for less. Absent when none was proven.'
                type: number
              lowerBoundFor:
                description: How many pods the bound is for, and what they request in all. CPU is in thousandths.
                type: object
                additionalProperties:
                  type: integer
              overspend:
                description: The most by which the cost is above costBefore on the way.
                type: number
              nodesRemoved:
                description: How many nodes are to go.
                type: integer
              nodesAdded:
                description: How many are to be launched.
                type: integer
              podsMoved:
                description: How many pods are to move.
                type: integer
              steps:
                description: What is to be done.
                type: array
                items:
                  type: object
                  properties:
                    wave:
                      description: Steps run side by side. One of a later wave waits for the earlier ones that it
                        depends on.
                      type: integer
                    remove:
                      description: The nodes that go.
                      type: array
                      items:
                        type: object
                        required: &id001
                        - name
                        properties:
                          name:
                            description: A node's name. For a node that is added, its NodeClaim's.
                            type: string
                          nodePool:
                            description: Its pool.
                            type: string
                          instanceType:
                            description: Its instance type.
                            type: string
                          zone:
                            description: Its zone.
                            type: string
                          capacityType:
                            description: How it is bought.
                            type: string
                          hourlyCost:
                            description: Its price.
                            type: number
                          allocatable:
                            description: Its allocatable.
                            type: object
                            additionalProperties:
                              type: string
                          claim:
                            description: Its NodeClaim.
                            type: string
                          cause:
                            description: 'Why it goes: Empty, Underutilized, Drifted, Expired, Migrated, Unhealthy,
                              Deleted or Interrupted.'
                            type: string
                          detail:
                            description: The cause in words.
                            type: string
                    add:
                      description: The nodes that are launched first.
                      type: array
                      items:
                        type: object
                        required: *id001
                        properties:
                          name:
                            description: A node's name. For a node that is added, its NodeClaim's.
                            type: string
                          nodePool:
                            description: Its pool.
                            type: string
                          instanceType:
                            description: Its instance type.
                            type: string
                          zone:
                            description: Its zone.
                            type: string
                          capacityType:
                            description: How it is bought.
                            type: string
                          hourlyCost:
                            description: Its price.
                            type: number
                          allocatable:
                            description: Its allocatable.
                            type: object
                            additionalProperties:
                              type: string
                          claim:
                            description: Its NodeClaim.
                            type: string
                          cause:
                            description: 'Why it goes: Empty, Underutilized, Drifted, Expired, Migrated, Unhealthy,
                              Deleted or Interrupted.'
                            type: string
                          detail:
                            description: The cause in words.
                            type: string
                    moves:
                      description: The pods that move, in order.
                      type: array
                      items:
                        type: object
                        required:
                        - pod
                        - from
                        - to
                        properties:
                          pod:
                            description: NAMESPACE/NAME of the pod that is evicted.
                            type: string
                          uid:
                            description: Its UID.
                            type: string
                          owner:
                            description: KIND/NAME of its controller, by which its replacement is known.
                            type: string
                          shape:
                            description: A digest of what decides where it may go, by which its replacement is known.
                            type: string
                          from:
                            description: The node that it leaves.
                            type: string
                          to:
                            description: The node, or the added node's NodeClaim, that its replacement goes to.
                              Empty if none is expected.
                            type: string
                          requests:
                            description: Its requests.
                            type: object
                            additionalProperties:
                              type: string
                    committed:
                      description: How much less of the nodes' prices commitments cover after it. That is paid anyway,
                        and not saved.
                      type: number
              stayed:
                description: The nodes that stay, the highest wastedCost first. At most 500 are listed.
                type: array
                items:
                  type: object
                  required:
                  - node
                  - reason
                  properties:
                    node:
                      description: The node's name.
                      type: string
                    nodePool:
                      description: Its pool.
                      type: string
                    reason:
                      description: What holds it, in one word.
                      type: string
                    message:
                      description: What holds it, naming the pod, budget or setting.
                      type: string
                    remedy:
                      description: What would let it go.
                      type: string
                    hourlyCost:
                      description: Its price.
                      type: number
                    wastedCost:
                      description: Its part of what lifting its blocker would save.
                      type: number
                    priced:
                      description: False, with a wastedCost of 0, if that could not be worked out.
                      type: boolean
              stayedTotals:
                description: All the nodes that stay, by what holds them.
                type: array
                items:
                  type: object
                  required:
                  - reason
                  properties:
                    reason:
                      description: What holds the nodes, in one word.
                      type: string
                    nodes:
                      description: How many it holds.
                      type: integer
                    hourlyCost:
                      description: Their summed price.
                      type: number
                    wastedCost:
                      description: What lifting it would save.
                      type: number
                    unpriced:
                      description: How many of its nodes wastedCost leaves out, because that could not be worked
                        out.
                      type: integer
              unpricedNodes:
                description: Nodes that the costs leave out, because they have no price. At most 50 are listed.
                type: array
                items:
                  type: string
              stranded:
                description: Pods of a node that must go for which no room was found, each with the reason.
                type: array
                items:
                  type: string
          status:
            type: object
            properties:
              outcome:
                description: How the repack has ended.
                type: string
                enum:
                - Running
                - Completed
                - PartlyCompleted
                - RolledBack
                - DryRun
                - NothingToDo
              message:
                description: What went wrong, if anything did.
                type: string
              conditions:
                description: Finished is True once nothing more will be done.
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
              achievedSavings:
                description: The price of the nodes that went, less that of the added ones that stayed. Empty nodes
                  count too.
                type: number
              savedByMoves:
                description: That part of achievedSavings which comes from moving pods to save money.
                type: number
              costAfter:
                description: spec.costBefore, changed by what was really done. For a dry run, these four give its
                  plan.
                type: number
              nodesRemoved:
                description: How many nodes really went.
                type: integer
              nodesAdded:
                description: How many were launched and kept.
                type: integer
              podsMoved:
                description: How many pods really moved.
                type: integer
              overspentDollars:
                description: What the added nodes cost, in dollars, while the nodes that they replace were still
                  there. Absent if the catalog had no prices.
                type: number
              steps:
                description: One for each step of the spec.
                type: array
                items:
                  type: object
                  properties:
                    state:
                      description: How far the step has got.
                      type: string
                      enum:
                      - Waiting
                      - Launching
                      - Moving
                      - Done
                      - RolledBack
                    message:
                      description: Why it was rolled back.
                      type: string
                    pauseUntil:
                      description: When the cool-down of its workloads ends or, after a rollback, when its nodes
                        may be tried again.
                      type: string
                    landings:
                      description: The moves that have been made.
                      type: array
                      items:
                        type: object
                        required:
                        - pod
                        properties:
                          pod:
                            description: The pod that was evicted.
                            type: string
                          replacement:
                            description: The pod that took its place. Empty if none came.
                            type: string
                          node:
                            description: Where that was bound.
                            type: string
                          vanished:
                            description: True if the pod had gone by itself before its turn, so that nothing was
                              moved.
                            type: boolean
                    removed:
                      description: The nodes that really went. Absent until the step has ended.
                      type: array
                      items:
                        type: string
                    launched:
                      description: The instances that were really launched. Absent until the step has ended.
                      type: array
                      items:
                        type: object
                        required:
                        - claim
                        properties:
                          claim:
                            description: Its NodeClaim.
                            type: string
                          instanceType:
                            description: The instance type that was launched, which may be a fallback.
                            type: string
                          zone:
                            description: Its zone.
                            type: string
                          capacityType:
                            description: How it is bought.
                            type: string
                          hourlyCost:
                            description: Its price.
                            type: number
                          kept:
                            description: False if the repack terminated it again.
                            type: boolean
                    refusals:
                      description: The evictions that something other than a PodDisruptionBudget refused.
                      type: array
                      items:
                        type: object
                        required:
                        - pod
                        properties:
                          pod:
                            description: NAMESPACE/NAME.
                            type: string
                          uid:
                            description: Its UID.
                            type: string
                          message:
                            description: What the API server answered.
                            type: string
                          until:
                            description: 'When it may be tried again. Absent if a dry run is refused too: it is
                              then tried once one passes.'
                            type: string
              nodeNames:
                description: The names of the added nodes, by NodeClaim.
                type: object
                additionalProperties:
                  type: string
              finishTime:
                description: When it ended. For a repack that changes nothing, when its findings last changed.
                type: string
        x-kubernetes-preserve-unknown-fields: true
