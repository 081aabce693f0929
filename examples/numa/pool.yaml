# Nodes whose kubelets give each Guaranteed pod its own CPUs and memory, all in one NUMA zone.
apiVersion: kubestow.io/v1alpha1
kind: NodePool
metadata:
  name: pinned
spec:
  template:
    metadata:
      labels:
        example.com/pinned: "true"
    spec:
      # On AWS, add a nodeClassRef.
      requirements:
        - {key: karpenter.sh/capacity-type, operator: In, values: [on-demand]}
        - {key: karpenter.k8s.aws/instance-family, operator: In, values: [c5, c6a, c6i, m5]}
      kubelet:
        topologyManagerPolicy: single-numa-node
        topologyManagerScope: pod
        cpuManagerPolicy: static
        cpuManagerPolicyOptions:
          full-pcpus-only: "true"
        memoryManagerPolicy: Static
