# Three MachineDeployments of a vSphere cluster, cut down to what Kubestow reads. Each is an instance type.
# They belong in the management cluster. Try: kubestow plan -f examples/cluster-api
apiVersion: cluster.x-k8s.io/v1beta2
kind: Cluster
metadata: {name: prod, namespace: fleet}
spec: {paused: false}
status:
  failureDomains:
    - name: hall-a
    - name: hall-b
---
apiVersion: cluster.x-k8s.io/v1beta2
kind: MachineDeployment
metadata:
  name: small
  namespace: fleet
  annotations:
    cluster.x-k8s.io/cluster-api-autoscaler-node-group-max-size: "12"
    capacity.cluster-autoscaler.kubernetes.io/cpu: "4"
    capacity.cluster-autoscaler.kubernetes.io/memory: 16Gi
    kubestow.io/price: "0.15"
spec:
  clusterName: prod
  replicas: 2  # These count towards the maximum, and are never removed.
  selector: {}
  template:
    spec:
      clusterName: prod
      version: v1.34.3
      bootstrap:
        configRef: {apiGroup: bootstrap.cluster.x-k8s.io, kind: KubeadmConfigTemplate, name: workers}
      infrastructureRef: {apiGroup: infrastructure.cluster.x-k8s.io, kind: VSphereMachineTemplate, name: small}
---
# Its size comes from its machine template's status.
apiVersion: cluster.x-k8s.io/v1beta2
kind: MachineDeployment
metadata:
  name: large
  namespace: fleet
  annotations:
    cluster.x-k8s.io/cluster-api-autoscaler-node-group-max-size: "2"
    kubestow.io/price: "0.48"
spec:
  clusterName: prod
  replicas: 0
  selector: {}
  template:
    spec:
      clusterName: prod
      version: v1.34.3
      bootstrap:
        configRef: {apiGroup: bootstrap.cluster.x-k8s.io, kind: KubeadmConfigTemplate, name: workers}
      infrastructureRef: {apiGroup: infrastructure.cluster.x-k8s.io, kind: VSphereMachineTemplate, name: large}
---
# Two sockets, in one hall, for pods that must stay in one NUMA zone.
apiVersion: cluster.x-k8s.io/v1beta2
kind: MachineDeployment
metadata:
  name: aligned
  namespace: fleet
  annotations:
    cluster.x-k8s.io/cluster-api-autoscaler-node-group-max-size: "4"
    capacity.cluster-autoscaler.kubernetes.io/cpu: "32"
    capacity.cluster-autoscaler.kubernetes.io/memory: 128Gi
    capacity.cluster-autoscaler.kubernetes.io/taints: example.com/aligned=true:NoSchedule
    kubestow.io/numa-zones: "2"
    kubestow.io/price: "1.10"
spec:
  clusterName: prod
  replicas: 0
  selector: {}
  template:
    spec:
      clusterName: prod
      version: v1.34.3
      failureDomain: hall-b
      bootstrap:
        configRef: {apiGroup: bootstrap.cluster.x-k8s.io, kind: KubeadmConfigTemplate, name: aligned}
      infrastructureRef: {apiGroup: infrastructure.cluster.x-k8s.io, kind: VSphereMachineTemplate, name: aligned}
