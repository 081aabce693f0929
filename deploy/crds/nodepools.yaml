# Generated from the models by `kubestow crds --write deploy/crds`. Do not edit.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: nodepools.kubestow.io
spec:
  group: kubestow.io
  scope: Cluster
  names:
    kind: NodePool
    listKind: NodePoolList
    plural: nodepools
    singular: nodepool
    categories:
    - kubestow
  versions:
  - name: v1alpha1
    served: true
    storage: true
    subresources:
      status: {}
    additionalPrinterColumns:
    - name: Nodes
      type: integer
      jsonPath: .status.nodes
    - name: Drifted
      type: integer
      jsonPath: .status.drifted
    - name: CPU
      type: string
      jsonPath: .status.resources.cpu
    - name: Memory
      type: string
      jsonPath: .status.resources.memory
      priority: 1
    - name: Cost/h
      type: number
      jsonPath: .status.hourlyCost
    - name: Unit
      type: string
      jsonPath: .status.costUnit
    - name: Weight
      type: integer
      jsonPath: .spec.weight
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
        description: The nodes that Kubestow may launch, and when it may remove them.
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
            - template
            properties:
              template:
                description: The pool's nodes.
                type: object
                properties:
                  metadata:
                    description: The nodes' labels and annotations.
                    type: object
                    properties:
                      labels:
                        description: Labels of every node.
                        type: object
                        additionalProperties:
                          type: string
                      annotations:
                        description: Annotations of every node.
                        type: object
                        additionalProperties:
                          type: string
                    x-kubernetes-preserve-unknown-fields: true
                  spec:
                    description: What the nodes are.
                    type: object
                    properties:
                      nodeClassRef:
                        description: How to launch the nodes. Needed on AWS and with Cluster API.
                        type: object
                        required:
                        - name
                        properties:
                          group:
                            description: The node class's API group.
                            type: string
                          kind:
                            description: The node class's kind.
                            type: string
                          name:
                            description: The node class's name.
                            type: string
                            minLength: 1
                        x-kubernetes-preserve-unknown-fields: true
                      requirements:
                        description: What a node's labels must satisfy. A label of your own gets the value that
                          its pods ask for.
                        type: array
                        maxItems: 100
                        items:
                          type: object
                          required: &id003
                          - key
                          - operator
                          properties:
                            key:
                              description: A node label.
                              type: string
                            operator:
                              description: How the label is tested.
                              type: string
                              enum: &id004
                              - In
                              - NotIn
                              - Exists
                              - DoesNotExist
                              - Gt
                              - Lt
                              - Gte
                              - Lte
                            values:
                              description: One integer for the comparisons, and none for Exists and DoesNotExist.
                              type: array
                              items:
                                type: string
                            minValues:
                              description: Each launch must be able to choose among at least this many values of
                                the label.
                              type: integer
                              minimum: 1
                              maximum: 50
                          x-kubernetes-preserve-unknown-fields: true
                      include:
                        description: Kinds of instance type that are otherwise used only where a requirement names
                          them.
                        type: array
                        items:
                          type: string
                          enum:
                          - Burstable
                          - Metal
                          - FractionalGPU
                          - OldGeneration
                      taints:
                        description: Taints that pods must tolerate.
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
                              description: What it does to pods that do not tolerate it.
                              type: string
                              enum: &id002
                              - NoSchedule
                              - PreferNoSchedule
                              - NoExecute
                          x-kubernetes-preserve-unknown-fields: true
                      startupTaints:
                        description: Taints that an agent removes, as `readiness.k8s.io/*` are. Planning disregards
                          them; binding waits.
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
                              description: What it does to pods that do not tolerate it.
                              type: string
                              enum: *id002
                          x-kubernetes-preserve-unknown-fields: true
                      expireAfter:
                        description: The age at which a node is replaced, or Never.
                        type: string
                      terminationGracePeriod:
                        description: The longest that a drain may take, whatever budgets and do-not-disrupt say.
                          Unlimited if unset.
                        type: string
                      extraResources:
                        description: What each node advertises beyond its instance type's resources. Hugepages come
                          out of its memory.
                        type: object
                        additionalProperties:
                          x-kubernetes-preserve-unknown-fields: true
                      kubelet:
                        description: The kubelet's topology, CPU and memory manager policies.
                        type: object
                        properties:
                          topologyManagerPolicy:
                            description: How strictly the kubelet aligns a pod with NUMA zones.
                            type: string
                            enum:
                            - none
                            - best-effort
                            - restricted
                            - single-numa-node
                          topologyManagerScope:
                            description: Whether it aligns each container or the whole pod.
                            type: string
                            enum:
                            - container
                            - pod
                          topologyManagerPolicyOptions:
                            description: Such as prefer-closest-numa-nodes. Unknown options are refused.
                            type: object
                            additionalProperties:
                              type: string
                          cpuManagerPolicy:
                            description: With static, Guaranteed pods that ask for whole CPUs get their own.
                            type: string
                            enum:
                            - none
                            - static
                          cpuManagerPolicyOptions:
                            description: Such as full-pcpus-only. They need the static policy. Unknown and alpha
                              options are refused.
                            type: object
                            additionalProperties:
                              type: string
                          memoryManagerPolicy:
                            description: With Static, Guaranteed pods' memory is tied to NUMA zones.
                            type: string
                            enum:
                            - None
                            - Static
                        x-kubernetes-preserve-unknown-fields: true
                      numa:
                        description: NUMA layouts that override the built-in table.
                        type: array
                        items:
                          type: object
                          required:
                          - instanceTypes
                          - zones
                          properties:
                            instanceTypes:
                              description: The instance types that have this layout.
                              type: array
                              minItems: 1
                              items:
                                type: string
                            zones:
                              description: The number of NUMA zones. CPUs, memory and GPUs are divided evenly among
                                them.
                              type: integer
                              minimum: 1
                              maximum: 64
                          x-kubernetes-preserve-unknown-fields: true
                      gpu:
                        description: How the nodes' device plugin or DRA driver presents their GPUs.
                        type: object
                        properties:
                          dra:
                            description: Set to `{}` if the nodes run NVIDIA's DRA driver in place of the device
                              plugin.
                            type: object
                            properties: {}
                            x-kubernetes-preserve-unknown-fields: true
                          memorySharing:
                            description: The nodes run the gpushare device plugin and advertise aliyun.com/gpu-mem.
                            type: object
                            properties:
                              unit:
                                description: The device plugin's --memory-unit.
                                type: string
                                enum:
                                - GiB
                                - MiB
                            x-kubernetes-preserve-unknown-fields: true
                          mig:
                            description: The nodes' cards are cut into MIG slices.
                            type: object
                            required:
                            - profiles
                            properties:
                              strategy:
                                description: With single, slices appear as nvidia.com/gpu; with mixed, as nvidia.com/mig-PROFILE.
                                type: string
                                enum:
                                - single
                                - mixed
                              profiles:
                                description: How many slices of each profile, such as 1g.10gb, one card is cut into.
                                type: object
                                minProperties: 1
                                additionalProperties:
                                  type: integer
                                  minimum: 1
                                  maximum: 7
                            x-kubernetes-preserve-unknown-fields: true
                          timeSlicing:
                            description: NVIDIA's device plugin time-slices the cards.
                            type: object
                            required:
                            - replicas
                            properties:
                              replicas:
                                description: How many times each card or slice is advertised.
                                type: integer
                                minimum: 2
                                maximum: 1000
                              renameByDefault:
                                description: Whether the resource's name gains .shared.
                                type: boolean
                              failRequestsGreaterThanOne:
                                description: Whether the plugin fails a container that asks for more than one replica.
                                type: boolean
                            x-kubernetes-preserve-unknown-fields: true
                        x-kubernetes-preserve-unknown-fields: true
                    x-kubernetes-preserve-unknown-fields: true
                x-kubernetes-preserve-unknown-fields: true
              weight:
                description: A pod uses the heaviest pools that can take it. Cost is minimised among those.
                type: integer
                minimum: 0
                maximum: 100
              limits:
                description: Caps on the summed capacity of the pool's nodes, and under `nodes` on their number.
                type: object
                additionalProperties:
                  x-kubernetes-preserve-unknown-fields: true
              minNodes:
                description: The pool keeps at least this many nodes, empty if need be.
                type: integer
                minimum: 0
                maximum: 5000
              headroom:
                description: Room that is kept free, so that new pods start without waiting for a node.
                type: array
                maxItems: 20
                items:
                  type: object
                  required:
                  - resources
                  properties:
                    resources:
                      description: The size of one piece of free room, which must be on one node.
                      type: object
                      minProperties: 1
                      additionalProperties:
                        x-kubernetes-preserve-unknown-fields: true
                    count:
                      description: How many such pieces are kept free.
                      type: integer
                      minimum: 0
                      maximum: 10000
                  x-kubernetes-preserve-unknown-fields: true
              maxWorkloadShare:
                description: The most of one workload's replicas on one node. One replica is always allowed. Unset,
                  it is half of a Deployment or StatefulSet, rounded up, which yields when a pod has no other place.
                  A value never yields, and 100% also gives up the second zone.
                type: string
              pricing:
                description: What the nodes really cost, and how much they may.
                type: object
                properties:
                  perNode:
                    description: Dollars an hour that each node costs beyond its instance. If unset, what its node
                      class adds.
                    type: number
                    minimum: 0
                    maximum: 10000
                  adjustments:
                    description: Discounts on any amount of instances. The first that matches an offering applies.
                    type: array
                    maxItems: 100
                    items:
                      type: object
                      required:
                      - change
                      properties:
                        requirements:
                          description: The offerings that it applies to, by their labels. All, if none is given.
                          type: array
                          items:
                            type: object
                            required: *id003
                            properties:
                              key:
                                description: A node label.
                                type: string
                              operator:
                                description: How the label is tested.
                                type: string
                                enum: *id004
                              values:
                                description: One integer for the comparisons, and none for Exists and DoesNotExist.
                                type: array
                                items:
                                  type: string
                              minValues:
                                description: Each launch must be able to choose among at least this many values
                                  of the label.
                                type: integer
                                minimum: 1
                                maximum: 50
                            x-kubernetes-preserve-unknown-fields: true
                        change:
                          description: The change to the list price, such as -28%.
                          type: string
                      x-kubernetes-preserve-unknown-fields: true
                  commitments:
                    description: Savings plans and reserved instances, which cover an amount. Those that match are
                      used in order.
                    type: array
                    maxItems: 100
                    items:
                      type: object
                      required:
                      - name
                      - perHour
                      - change
                      properties:
                        name:
                          description: Pools that give the same name share one commitment.
                          type: string
                          minLength: 1
                          maxLength: 63
                        perHour:
                          description: The dollars an hour that are paid for it, used or not. Give only this cluster's
                            share.
                          type: number
                          minimum: 0.001
                          maximum: 1000000
                        change:
                          description: How its rates differ from the pool's on-demand prices, such as -28%.
                          type: string
                        requirements:
                          description: The on-demand offerings that it covers, by their labels. All, if none is
                            given.
                          type: array
                          items:
                            type: object
                            required: *id003
                            properties:
                              key:
                                description: A node label.
                                type: string
                              operator:
                                description: How the label is tested.
                                type: string
                                enum: *id004
                              values:
                                description: One integer for the comparisons, and none for Exists and DoesNotExist.
                                type: array
                                items:
                                  type: string
                              minValues:
                                description: Each launch must be able to choose among at least this many values
                                  of the label.
                                type: integer
                                minimum: 1
                                maximum: 50
                            x-kubernetes-preserve-unknown-fields: true
                      x-kubernetes-preserve-unknown-fields: true
                  maxPerHour:
                    description: The most that the pool's nodes may cost in dollars an hour, per-node costs included.
                    type: number
                    minimum: 0
                x-kubernetes-preserve-unknown-fields: true
              disruption:
                description: When nodes may be removed or replaced.
                type: object
                properties:
                  consolidationPolicy:
                    description: Which nodes a repack may remove.
                    type: string
                    enum:
                    - WhenEmptyOrUnderutilized
                    - WhenEmpty
                    - Balanced
                  consolidateAfter:
                    description: How long after a pod last came or went a node is left alone. Never turns repacking
                      off.
                    type: string
                  budgets:
                    description: The strictest active budget holds. One budget of 10% if unset.
                    type: array
                    maxItems: 50
                    items:
                      type: object
                      properties:
                        nodes:
                          description: How many of the pool's nodes may be disrupted at once. A percentage is rounded
                            up.
                          x-kubernetes-preserve-unknown-fields: true
                        reasons:
                          description: The reasons that it limits. All, if none is given. Drifted includes expiry.
                          type: array
                          items:
                            type: string
                            enum:
                            - Empty
                            - Underutilized
                            - Drifted
                        schedule:
                          description: When it starts to apply, as a cron schedule in UTC. Always, if unset.
                          type: string
                        duration:
                          description: How long it applies after each start.
                          type: string
                      x-kubernetes-preserve-unknown-fields: true
                  moveOtherSchedulersPods:
                    description: Evict pods of other schedulers to save money, although a repack cannot steer where
                      they land.
                    type: boolean
                  moveLocalStorage:
                    description: Whether pods with a disk-backed emptyDir or a hostPath move. If unset, only those
                      with scratch do.
                    type: boolean
                  worsenPreferences:
                    description: Let a repack move a pod to where a preference that is met now is not.
                    type: boolean
                  replaceOnRebalance:
                    description: Whether rebalance advice makes a spot node drift. If unset, `--replace-on-rebalance`
                      decides.
                    type: boolean
                  dryRun:
                    description: Report repacks of this pool without carrying them out.
                    type: boolean
                x-kubernetes-preserve-unknown-fields: true
            x-kubernetes-preserve-unknown-fields: true
          status:
            type: object
            properties:
              conditions:
                description: Ready is False while the pool cannot launch nodes. Converging and NodesHealthy appear
                  when False.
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
              nodes:
                description: The number of nodes, launching ones included.
                type: integer
              backoffs:
                description: What has failed of late, and is not tried again for a while.
                type: array
                items:
                  type: object
                  required:
                  - purpose
                  - since
                  - until
                  properties:
                    purpose:
                      description: 'What was not achieved: Nodes, Zone, InstanceType, Pods, Drift or Saving.'
                      type: string
                    subject:
                      description: The zone, type, kind of pod or kind of drift.
                      type: string
                    misses:
                      description: How many tries in a row have failed.
                      type: integer
                    cause:
                      description: Why the last one did.
                      type: string
                    remedy:
                      description: What to do about it.
                      type: string
                    since:
                      description: When the last miss was counted.
                      type: string
                    until:
                      description: When the next try may be made.
                      type: string
                    settings:
                      description: A digest of the pool, its node class and the DaemonSets. The pause ends when
                        they change.
                      type: string
              launching:
                description: The number of nodes that are not initialized yet.
                type: integer
              drifted:
                description: The number of nodes that have drifted or expired, and are still to be replaced.
                type: integer
              resources:
                description: The nodes' summed capacity.
                type: object
                additionalProperties:
                  x-kubernetes-preserve-unknown-fields: true
              hourlyCost:
                description: What the nodes cost an hour, per-node costs included.
                type: number
              costUnit:
                description: Of hourlyCost. It is in units while the catalog has no prices.
                type: string
                enum:
                - dollars
                - units
              corrections:
                description: What real nodes have taught about allocatable.
                type: array
                items:
                  type: object
                  required:
                  - instanceType
                  - resource
                  - predicted
                  - actual
                  properties:
                    instanceType:
                      description: The type that it holds for.
                      type: string
                    resource:
                      description: The resource that was mispredicted.
                      type: string
                    predicted:
                      description: The allocatable by the formulas. The correction lapses when they give another
                        figure.
                      x-kubernetes-preserve-unknown-fields: true
                    actual:
                      description: The least allocatable that a real node reported.
                      x-kubernetes-preserve-unknown-fields: true
                    unseenSince:
                      description: Since when no node has shown this figure.
                      type: string
              learned:
                description: What they have taught about labels, taints, DaemonSets and NUMA zones.
                type: object
                properties:
                  templateHash:
                    description: Of the pool's template. All of this lapses when that changes.
                    type: string
                  nodeClassHash:
                    description: The same for the node class.
                    type: string
                  instanceTypes:
                    description: What nodes of each type have shown.
                    type: array
                    items:
                      type: object
                      required:
                      - name
                      properties:
                        name:
                          description: The instance type.
                          type: string
                        hasGpus:
                          description: If so, it says nothing about types without GPUs.
                          type: boolean
                        labels:
                          description: Labels that every node gets from others. Pods are planned for them.
                          type: object
                          additionalProperties:
                            type: string
                        possibleLabels:
                          description: KEY=VALUE of labels that some node has and a DaemonSet selects. Room is kept
                            for its pod.
                          type: array
                          items:
                            type: string
                        missedLabels:
                          description: Labels that a node was expected to get, and did not.
                          type: object
                          additionalProperties:
                            type: string
                        taints:
                          description: Taints that nodes come up with and keep, though the pool does not declare
                            them.
                          type: array
                          items:
                            type: object
                            required:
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
                              confirmed:
                                description: False while it may be peculiar to one node. Plans then disregard it.
                                type: boolean
                              daemonSetsHash:
                                description: Of the DaemonSets that tolerate it. It lapses when they change.
                                type: string
                              nodeCreationTime:
                                description: Of the newest node that had it.
                                type: string
                              unseenSince:
                                description: Since when no node has had it.
                                type: string
                        daemonSets:
                          description: DaemonSets whose pods request something else than their template.
                          type: array
                          items:
                            type: object
                            required:
                            - name
                            properties:
                              name:
                                description: NAMESPACE/NAME.
                                type: string
                              templateHash:
                                description: Of its pod template. The entry lapses when that changes.
                                type: string
                              requests:
                                description: The most that its pods request.
                                type: object
                                additionalProperties:
                                  x-kubernetes-preserve-unknown-fields: true
                        numa:
                          description: The NUMA zones that a node reported.
                          type: object
                          properties:
                            cpus:
                              description: The CPUs of each zone.
                              type: array
                              items:
                                type: integer
                            memoryMib:
                              description: The memory of each zone.
                              type: array
                              items:
                                type: integer
                            gpus:
                              description: The GPUs of each zone.
                              type: array
                              items:
                                type: integer
                        declaredFeatures:
                          description: Whether nodes declare each feature that a pod has needed.
                          type: object
                          additionalProperties:
                            type: boolean
                        csiDrivers:
                          description: Whether nodes get each driver that sets preventPodSchedulingIfMissing.
                          type: object
                          additionalProperties:
                            type: boolean
                        unseenSince:
                          description: Since when the pool has had no node of this type.
                          type: string
                  devices:
                    description: What DRA drivers publish on nodes of each type.
                    type: array
                    items:
                      type: object
                      required:
                      - instanceType
                      properties:
                        instanceType:
                          description: The type that it holds for.
                          type: string
                        gpu:
                          description: Its GPU's model and memory in the catalog. Other types with that card are
                            corrected too.
                          type: string
                        slices:
                          description: What each DRA driver publishes, as compressed JSON. `kubestow explain` spells
                            it out.
                          type: object
                          additionalProperties:
                            type: string
                        missingDrivers:
                          description: Drivers that were expected on a new node, and did not publish.
                          type: array
                          items:
                            type: string
                        missingAttributes:
                          description: Attributes that were predicted, and are not published.
                          type: array
                          items:
                            type: string
                        unseenSince:
                          description: Since when the pool has had no node of this type.
                          type: string
                  trials:
                    description: How the trial nodes came out.
                    type: array
                    items:
                      type: object
                      required:
                      - selector
                      properties:
                        selector:
                          description: DRIVER/DIGEST of a selector that only a real device can decide.
                          type: string
                        passedOn:
                          description: The instance types whose devices matched it.
                          type: array
                          items:
                            type: string
                        failed:
                          description: Whether a node's did not. No other type is then tried.
                          type: boolean
                        unseenSince:
                          description: Since when no claim or template has had the selector.
                          type: string
        x-kubernetes-preserve-unknown-fields: true
