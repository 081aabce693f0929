# The groups' templates. Kubestow reads a machine template's status, and a kubelet's flags.
apiVersion: infrastructure.cluster.x-k8s.io/v1beta1
kind: VSphereMachineTemplate
metadata: {name: small, namespace: fleet}
spec:
  template:
    spec: {template: ubuntu-kube-v1.34.3, numCPUs: 4, memoryMiB: 16384}
---
apiVersion: infrastructure.cluster.x-k8s.io/v1beta1
kind: VSphereMachineTemplate
metadata: {name: large, namespace: fleet}
spec:
  template:
    spec: {template: ubuntu-kube-v1.34.3, numCPUs: 16, memoryMiB: 65536}
status:
  capacity: {cpu: "16", memory: 64Gi}
---
apiVersion: infrastructure.cluster.x-k8s.io/v1beta1
kind: VSphereMachineTemplate
metadata: {name: aligned, namespace: fleet}
spec:
  template:
    spec: {template: ubuntu-kube-v1.34.3, numCPUs: 32, memoryMiB: 131072}
---
apiVersion: bootstrap.cluster.x-k8s.io/v1beta2
kind: KubeadmConfigTemplate
metadata: {name: workers, namespace: fleet}
spec:
  template:
    spec:
      joinConfiguration:
        nodeRegistration:
          kubeletExtraArgs:
            - {name: kube-reserved, value: "cpu=200m,memory=1Gi"}
---
apiVersion: bootstrap.cluster.x-k8s.io/v1beta2
kind: KubeadmConfigTemplate
metadata: {name: aligned, namespace: fleet}
spec:
  template:
    spec:
      joinConfiguration:
        nodeRegistration:
          taints:
            - {key: example.com/aligned, value: "true", effect: NoSchedule}
          kubeletExtraArgs:
            - {name: kube-reserved, value: "cpu=2,memory=2Gi"}
            - {name: cpu-manager-policy, value: static}
            - {name: topology-manager-policy, value: single-numa-node}
