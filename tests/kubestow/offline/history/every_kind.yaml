# An object of each kind that is recorded. HUSH stands wherever a cluster could keep a secret.
apiVersion: v1
kind: Namespace
metadata: {name: shop, labels: {team: a}, annotations: {contact: HUSH}}
---
apiVersion: v1
kind: Node
metadata:
  name: one
  labels: {topology.kubernetes.io/zone: us-east-1a}
  annotations: {karpenter.sh/do-not-disrupt: "true", example.com/join-token: HUSH}
  finalizers: [karpenter.sh/termination]
spec:
  unschedulable: true
  providerID: aws:///us-east-1a/i-1
  taints: [{key: karpenter.sh/disrupted, value: x, effect: NoSchedule}]
status:
  capacity: {cpu: "4", memory: 16Gi, pods: "58"}
  allocatable: {cpu: 3920m, memory: 15Gi, pods: "58"}
  addresses: [{type: Hostname, address: HUSH}]
  images: [{names: [example.com/app], sizeBytes: 500000000}]
  conditions:
    - {type: Ready, status: "True", message: HUSH, lastTransitionTime: "2026-05-28T20:00:00Z"}
    - {type: KernelDeadlock, status: "True", reason: HUSH, lastTransitionTime: "2026-05-28T20:10:00Z"}
---
apiVersion: apps/v1
kind: DaemonSet
metadata: {name: agent, namespace: shop, annotations: {deprecated.daemonset.template.generation: "3"}}
spec:
  selector: {matchLabels: {app: agent}}
  template:
    metadata: {labels: {app: agent}, annotations: {ad.example.com/checks: HUSH}}
    spec:
      hostNetwork: true
      runtimeClassName: kata
      priorityClassName: high
      volumes: [{name: logs, hostPath: {path: /var/log}}]
      containers:
        - name: main
          image: example.com/agent
          env: [{name: KEY, value: HUSH}]
          args: [HUSH]
          ports: [{containerPort: 9100}]
          resources: {requests: {cpu: 50m}}
          volumeMounts: [{name: logs, mountPath: /HUSH, readOnly: true}]
---
apiVersion: v1
kind: Pod
metadata:
  name: web-1
  namespace: shop
  labels: {app: web, version: "2"}
  annotations: {cluster-autoscaler.kubernetes.io/safe-to-evict: "false", vault.example.com/template: HUSH}
  ownerReferences: [{apiVersion: apps/v1, kind: ReplicaSet, name: web, uid: u1, controller: true}]
spec:
  nodeName: one
  schedulerName: other
  restartPolicy: OnFailure
  terminationGracePeriodSeconds: 5
  serviceAccountName: hush
  imagePullSecrets: [{name: hush}]
  hostAliases: [{ip: 127.0.0.1, hostnames: [hush]}]
  nodeSelector: {disk: ssd}
  tolerations: [{key: a, operator: Equal, value: b, effect: NoSchedule}]
  affinity:
    nodeAffinity:
      requiredDuringSchedulingIgnoredDuringExecution:
        nodeSelectorTerms:
          - matchExpressions: [{key: a, operator: In, values: [b]}]
            matchFields: [{key: metadata.name, operator: In, values: [one]}]
      preferredDuringSchedulingIgnoredDuringExecution:
        - {weight: 5, preference: {matchExpressions: [{key: c, operator: Exists}]}}
    podAffinity:
      preferredDuringSchedulingIgnoredDuringExecution:
        - weight: 7
          podAffinityTerm: {topologyKey: rack, labelSelector: {matchLabels: {app: db}}, namespaces: [data]}
    podAntiAffinity:
      requiredDuringSchedulingIgnoredDuringExecution:
        - topologyKey: kubernetes.io/hostname
          labelSelector: {matchExpressions: [{key: app, operator: In, values: [web]}]}
          namespaceSelector: {matchLabels: {team: a}}
          mismatchLabelKeys: [version]
  topologySpreadConstraints:
    - topologyKey: rack
      maxSkew: 2
      minDomains: 3
      whenUnsatisfiable: DoNotSchedule
      nodeAffinityPolicy: Ignore
      nodeTaintsPolicy: Honor
      labelSelector: {matchLabels: {app: web}}
      matchLabelKeys: [version]
  initContainers:
    - {name: proxy, image: example.com/proxy, restartPolicy: Always, command: [HUSH], resources: {limits: {cpu: 100m}}}
  containers:
    - name: main
      image: example.com/app
      command: [HUSH]
      args: [HUSH]
      workingDir: /HUSH
      env: [{name: HUSH, value: HUSH}, {name: B, valueFrom: {secretKeyRef: {name: hush, key: HUSH}}}]
      envFrom: [{secretRef: {name: hush}}]
      readinessProbe: {httpGet: {port: 80, path: /HUSH, httpHeaders: [{name: Authorization, value: HUSH}]}}
      lifecycle: {preStop: {exec: {command: [HUSH]}}}
      ports: [{name: hush, containerPort: 53, hostPort: 53, protocol: UDP, hostIP: 127.0.0.1}]
      resources: {requests: {cpu: "1", memory: 1Gi}, limits: {memory: 2Gi}}
      volumeMounts: [{name: host, mountPath: /HUSH, subPath: HUSH}, {name: hush, mountPath: /HUSH2}]
  volumes:
    - {name: hush, secret: {secretName: hush}}
    - {name: hush2, csi: {driver: d, volumeAttributes: {password: HUSH}}}
    - {name: hush3, flexVolume: {driver: a/b, options: {password: HUSH}}}
    - {name: host, hostPath: {path: /data, type: Directory}}
    - {name: scratch, emptyDir: {}}
    - {name: memory, emptyDir: {medium: Memory}}
    - {name: data, persistentVolumeClaim: {claimName: data}}
    - {name: ceph, rbd: {monitors: [a], image: b, pool: c, user: HUSH, keyring: /HUSH, readOnly: true}}
    - name: temporary
      ephemeral:
        volumeClaimTemplate:
          metadata: {annotations: {key: HUSH}}
          spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}
status:
  phase: Running
  message: HUSH
  startTime: "2026-05-28T20:00:00Z"
  conditions:
    - {type: Ready, status: "True", message: HUSH}
    - {type: DisruptionTarget, status: "True", reason: PreemptionByScheduler, message: HUSH}
    - {type: example.com/hush, status: "False", reason: HUSH}
  initContainerStatuses: [{name: proxy, resources: {limits: {cpu: 100m}}, containerID: HUSH}]
  containerStatuses:
    - name: main
      resources: {requests: {cpu: "2", memory: 1Gi}, limits: {memory: 2Gi}}
      allocatedResources: {cpu: "3"}
      lastState: {terminated: {exitCode: 1, message: HUSH}}
---
apiVersion: v1
kind: Service
metadata: {name: web, namespace: shop, annotations: {certificate: HUSH}}
spec: {selector: {app: web}, ports: [{name: hush, port: 80}]}
---
apiVersion: apps/v1
kind: ReplicaSet
metadata:
  name: web
  namespace: shop
  ownerReferences: [{apiVersion: apps/v1, kind: Deployment, name: web, uid: u2, controller: true}]
spec:
  replicas: 3
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web}}
    spec: {containers: [{name: main, image: app, env: [{name: KEY, value: HUSH}]}]}
---
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: db, namespace: shop}
spec:
  replicas: 2
  selector: {matchLabels: {app: db}}
  template:
    metadata: {labels: {app: db}}
    spec: {containers: [{name: main, image: db, args: [HUSH]}]}
---
apiVersion: v1
kind: ReplicationController
metadata: {name: old, namespace: shop}
spec:
  replicas: 2
  template:
    metadata: {labels: {app: old}, annotations: {key: HUSH}}
    spec: {containers: [{name: main, image: old, args: [HUSH]}]}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: web, namespace: shop, annotations: {kubernetes.io/change-cause: HUSH}}
spec:
  replicas: 3
  minReadySeconds: 9
  strategy: {rollingUpdate: {maxSurge: 0, maxUnavailable: 1}}
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web}}
    spec: {containers: [{name: main, image: app, args: [HUSH]}]}
---
apiVersion: batch/v1
kind: Job
metadata: {name: report, namespace: shop}
spec:
  backoffLimit: 2
  podFailurePolicy: {rules: [{action: Ignore, onPodConditions: [{type: DisruptionTarget, status: "True"}]}]}
  template:
    spec: {restartPolicy: Never, containers: [{name: main, image: app, command: [HUSH]}]}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: web, namespace: shop, generation: 2}
spec: {minAvailable: 50%, selector: {matchLabels: {app: web}}, unhealthyPodEvictionPolicy: AlwaysAllow}
status:
  observedGeneration: 2
  disruptionsAllowed: 1
  expectedPods: 3
  currentHealthy: 3
  desiredHealthy: 2
  disruptedPods: {web-1: "2026-05-28T20:00:00Z"}
---
apiVersion: v1
kind: LimitRange
metadata: {name: defaults, namespace: other}
spec: {limits: [{type: Container, max: {memory: 4Gi}, default: {cpu: "2"}, defaultRequest: {cpu: "1"}}]}
---
apiVersion: scheduling.k8s.io/v1
kind: PriorityClass
metadata: {name: high}
value: 100
preemptionPolicy: Never
description: HUSH
---
apiVersion: node.k8s.io/v1
kind: RuntimeClass
metadata: {name: kata}
handler: hush
overhead: {podFixed: {cpu: 250m}}
scheduling: {nodeSelector: {kata: "true"}, tolerations: [{key: kata, operator: Exists}]}
---
apiVersion: topology.node.k8s.io/v1alpha2
kind: NodeResourceTopology
metadata: {name: one}
attributes: [{name: topologyManagerPolicy, value: single-numa-node}]
zones:
  - name: node-0
    type: Node
    costs: [{name: node-0, value: 10}]
    resources: [{name: cpu, capacity: "4", allocatable: "3", available: "2"}]
---
apiVersion: storage.k8s.io/v1
kind: StorageClass
metadata: {name: fast, annotations: {storageclass.kubernetes.io/is-default-class: "true"}}
provisioner: ebs.csi.aws.com
parameters: {restuserkey: HUSH}
mountOptions: [password=HUSH]
volumeBindingMode: WaitForFirstConsumer
allowedTopologies: [{matchLabelExpressions: [{key: rack, values: [a]}]}]
---
apiVersion: v1
kind: PersistentVolume
metadata: {name: disk, labels: {tier: fast}}
spec:
  storageClassName: fast
  accessModes: [ReadWriteOnce]
  volumeMode: Filesystem
  capacity: {storage: 10Gi}
  mountOptions: [password=HUSH]
  claimRef: {namespace: shop, name: data, uid: u3}
  nodeAffinity: {required: {nodeSelectorTerms: [{matchExpressions: [{key: rack, operator: In, values: [a]}]}]}}
  csi:
    driver: ebs.csi.aws.com
    volumeHandle: vol-1
    volumeAttributes: {key: HUSH}
    nodePublishSecretRef: {namespace: hush, name: hush}
status: {phase: Bound}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: data
  namespace: shop
  annotations: {pv.kubernetes.io/bind-completed: "yes", volume.kubernetes.io/selected-node: one, key: HUSH}
spec:
  storageClassName: fast
  volumeName: disk
  accessModes: [ReadWriteOnce]
  selector: {matchLabels: {tier: fast}}
  resources: {requests: {storage: 10Gi}}
---
apiVersion: storage.k8s.io/v1
kind: CSINode
metadata: {name: one, annotations: {storage.alpha.kubernetes.io/migrated-plugins: kubernetes.io/aws-ebs}}
spec: {drivers: [{name: ebs.csi.aws.com, nodeID: HUSH, topologyKeys: [rack], allocatable: {count: 25}}]}
---
apiVersion: storage.k8s.io/v1
kind: CSIDriver
metadata: {name: ebs.csi.aws.com}
spec: {storageCapacity: true, tokenRequests: [{audience: HUSH}]}
---
apiVersion: storage.k8s.io/v1
kind: CSIStorageCapacity
metadata: {name: room, namespace: shop}
storageClassName: fast
nodeTopology: {matchLabels: {rack: a}}
capacity: 100Gi
maximumVolumeSize: 50Gi
---
apiVersion: storage.k8s.io/v1
kind: VolumeAttachment
metadata: {name: attached}
spec: {attacher: ebs.csi.aws.com, nodeName: one, source: {persistentVolumeName: disk}}
status: {attached: true, attachmentMetadata: {key: HUSH}}
---
apiVersion: scheduling.x-k8s.io/v1alpha1
kind: PodGroup
metadata: {name: gang, namespace: shop, annotations: {kubestow.io/gang-topology-key: rack}}
spec: {minMember: 4, scheduleTimeoutSeconds: 30, minResources: {cpu: "4"}}
status: {succeeded: 1}
---
apiVersion: scheduling.volcano.sh/v1beta1
kind: PodGroup
metadata: {name: gang, namespace: shop, labels: {leaderworkerset.sigs.k8s.io/name: llm}}
spec:
  minMember: 1
  minTaskMember: {leader: 1}
  minResources: {cpu: "4"}
  queue: research
  priorityClassName: high
  networkTopology: {mode: hard, highestTierName: HUSH}
  subGroupPolicy: [{name: part, subGroupSize: 2}]
status: {succeeded: 1, conditions: [{message: HUSH}]}
---
apiVersion: scheduling.k8s.io/v1beta1
kind: PodGroup
metadata: {name: gang, namespace: shop}
spec:
  schedulingPolicy: {gang: {minCount: 2}}
  schedulingConstraints: {topology: [{key: rack}]}
  disruptionMode: {all: {}}
  preemptionPolicy: Never
  resourceClaims: [{name: fabric}]
---
apiVersion: scheduling.k8s.io/v1alpha1
kind: Workload
metadata: {name: gang, namespace: shop}
spec:
  podGroups: [{name: one, policy: {basic: {}}}, {name: two, policy: {gang: {minCount: 2}}}]
---
apiVersion: v1
kind: ConfigMap
metadata: {name: unhealthy-gpu-one, namespace: kube-system}
data: {gpus: "1,2", note: HUSH}
---
apiVersion: karpenter.sh/v1
kind: NodePool
metadata: {name: theirs}
spec:
  replicas: 2
  weight: 10
  limits: {cpu: "100"}
  disruption: {consolidateAfter: 5m, budgets: [{nodes: "0", schedule: "@daily", duration: 1h, reasons: [Empty]}]}
  template:
    metadata: {labels: {team: a}, annotations: {example.com/join-token: HUSH, kubestow.io/threads-per-core: "1"}}
    spec:
      nodeClassRef: {group: karpenter.k8s.aws, kind: EC2NodeClass, name: theirs}
      requirements: [{key: kubernetes.io/arch, operator: In, values: [amd64, arm64], minValues: 2}]
      taints: [{key: team, value: a, effect: NoSchedule}]
      expireAfter: 24h
status: {conditions: [{type: Ready, status: "False", message: HUSH}]}
---
apiVersion: kubestow.io/v1alpha1
kind: NodePool
metadata: {name: ours}
spec:
  headroom: [{resources: {cpu: "1"}, count: 2}]
  pricing: {perNode: 0.01, adjustments: [{change: -28%}]}
  template: {spec: {include: [Burstable], gpu: {mig: {profiles: {1g.10gb: 7}}}}}
status: {corrections: [{instanceType: m5.large, resource: memory, predicted: 7Gi, actual: 6Gi}]}
---
apiVersion: karpenter.k8s.aws/v1
kind: EC2NodeClass
metadata: {name: theirs}
spec:
  role: HUSH
  userData: HUSH
  tags: {owner: HUSH}
  amiSelectorTerms: [{alias: bottlerocket@latest}]
  subnetSelectorTerms: [{tags: {key: HUSH}}]
  securityGroupSelectorTerms: [{id: HUSH}]
  instanceStorePolicy: RAID0
  kubelet: {maxPods: 50, kubeReserved: {cpu: 200m}, clusterDNS: [HUSH]}
  blockDeviceMappings:
    - {deviceName: /dev/xvda, ebs: {snapshotID: HUSH}}
    - {deviceName: /dev/xvdb, ebs: {volumeSize: 200Gi, kmsKeyID: HUSH}}
status: {instanceProfile: HUSH}
---
apiVersion: kubestow.io/v1alpha1
kind: EC2NodeClass
metadata: {name: ours}
spec:
  role: HUSH
  userData: HUSH
  amiSelectorTerms: [{alias: al2023@latest}]
  subnetSelectorTerms: [{id: HUSH}]
  securityGroupSelectorTerms: [{id: HUSH}]
---
apiVersion: karpenter.sh/v1
kind: NodeClaim
metadata: {name: theirs-1, labels: {node.kubernetes.io/instance-type: m5.large}, annotations: {key: HUSH}}
spec: {nodeClassRef: {name: theirs}}
status: {nodeName: one, imageID: HUSH, conditions: [{type: Launched, status: "True", message: HUSH}]}
---
apiVersion: kubestow.io/v1alpha1
kind: NodeClaim
metadata: {name: ours-1}
spec:
  nodePool: ours
  offerings: [{instanceType: m5.large, zone: us-east-1a, capacityType: spot, hourlyCost: 0.04}]
  node: {annotations: {key: HUSH}}
status:
  phase: Ready
  launchTime: "2026-05-28T20:00:00Z"
  launch: {request: HUSH}
  offering: {instanceType: m5.large, zone: us-east-1a, capacityType: spot, hourlyCost: 0.03}
---
apiVersion: resource.k8s.io/v1
kind: DeviceClass
metadata: {name: gpu.example.com}
spec:
  extendedResourceName: example.com/gpu
  selectors: [{cel: {expression: device.driver == 'gpu.example.com'}}]
---
apiVersion: resource.k8s.io/v1
kind: DeviceTaintRule
metadata: {name: repair}
spec:
  deviceSelector: {driver: gpu.example.com, pool: a, device: gpu-0}
  taint: {key: repair, value: soon, effect: NoSchedule}
---
apiVersion: resource.k8s.io/v1
kind: ResourceSlice
metadata: {name: a-gpus}
spec:
  driver: gpu.example.com
  pool: {name: a, generation: 2, resourceSliceCount: 1}
  nodeSelector: {nodeSelectorTerms: [{matchExpressions: [{key: rack, operator: In, values: [r1]}]}]}
  sharedCounters: [{name: card, counters: {memory: {value: 80Gi}}}]
  devices:
    - name: gpu-0
      attributes: {model: {string: A100}, cores: {int: 7}, ecc: {bool: true}, driver: {version: 1.2.3}}
      capacity:
        memory: {value: 80Gi, requestPolicy: {default: 1Gi, validRange: {min: 1Gi, max: 40Gi, step: 1Gi}}}
      consumesCounters: [{counterSet: card, counters: {memory: {value: 80Gi}}}]
      taints: [{key: hot, effect: NoExecute}]
      allowMultipleAllocations: true
      bindsToNode: true
      bindingConditions: [Attached]
      bindingFailureConditions: [Lost]
---
apiVersion: resource.k8s.io/v1
kind: ResourceClaim
metadata:
  name: gpu
  namespace: shop
  finalizers: [resource.kubernetes.io/delete-protection]
  annotations: {resource.kubernetes.io/extended-resource-claim: "true"}
spec:
  devices:
    requests:
      - {name: card, exactly: {deviceClassName: gpu.example.com, count: 2, capacity: {requests: {memory: 2Gi}}}}
    constraints: [{distinctAttribute: gpu.example.com/model}]
status:
  reservedFor: [{resource: pods, name: web, uid: w}]
  allocation:
    allocationTimestamp: "2026-05-28T19:00:00Z"
    nodeSelector: {nodeSelectorTerms: [{matchFields: [{key: metadata.name, operator: In, values: [a]}]}]}
    devices:
      results:
        - {request: card, driver: gpu.example.com, pool: a, device: gpu-0, shareID: s, consumedCapacity: {memory: 2Gi}}
      config: [{source: FromClaim, opaque: {driver: gpu.example.com, parameters: {key: HUSH}}}]
  devices: [{driver: gpu.example.com, pool: a, device: gpu-0, conditions: [{type: Attached, status: "True"}]}]
---
apiVersion: resource.k8s.io/v1
kind: ResourceClaimTemplate
metadata: {name: gpu, namespace: shop}
spec:
  spec:
    devices:
      requests:
        - name: card
          firstAvailable:
            - {name: large, deviceClassName: gpu.example.com, selectors: [{cel: {expression: "true"}}]}
            - {name: any, deviceClassName: gpu.example.com, allocationMode: All}
---
apiVersion: v1
kind: PodTemplate
metadata: {name: train, namespace: shop, generation: 2}
template:
  metadata: {labels: {app: train}, annotations: {note: HUSH}}
  spec:
    runtimeClassName: nvidia
    containers: [{name: main, image: train, env: [{name: KEY, value: HUSH}], resources: {limits: {cpu: "2"}}}]
---
apiVersion: autoscaling.x-k8s.io/v1
kind: ProvisioningRequest
metadata: {name: train, namespace: shop, generation: 1}
spec:
  provisioningClassName: check-capacity.autoscaling.x-k8s.io
  parameters: {noRetry: "true"}
  podSets: [{count: 4, podTemplateRef: {name: train}}]
status:
  conditions: [{type: Accepted, status: "True", reason: AcceptedByKubestow, lastTransitionTime: "2026-05-28T19:00:00Z"}]
  provisioningClassDetails: {kubestow.io/room-00: "a=0-3"}
---
apiVersion: autoscaling.x-k8s.io/v1beta1
kind: CapacityBuffer
metadata: {name: spare, namespace: shop, generation: 1}
spec:
  scalableRef: {apiGroup: apps, kind: Deployment, name: web}
  replicas: 2
  percentage: 20
  limits: {cpu: "8"}
status: {replicas: 2}
---
apiVersion: kubestow.io/v1alpha1
kind: ClusterAPINodeClass
metadata: {name: groups}
spec:
  machineDeploymentSelector:
    matchLabels: {team: shop}
    matchExpressions: [{key: retired, operator: DoesNotExist}]
status:
  machineDeployments: [{name: small, problem: HUSH}]
