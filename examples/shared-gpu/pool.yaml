# Nodes whose cards are shared by memory. The label is the one that the gpushare device plugin selects.
apiVersion: kubestow.io/v1alpha1
kind: NodePool
metadata:
  name: shared-gpu
spec:
  template:
    metadata:
      labels: {gpushare: "true"}
    spec:
      requirements:
        - {key: karpenter.k8s.aws/instance-gpu-name, operator: In, values: [t4, l4, a10g]}
        - {key: karpenter.sh/capacity-type, operator: In, values: [on-demand]}
      taints:
        - {key: nvidia.com/gpu, effect: NoSchedule}
      gpu:
        memorySharing: {unit: GiB}
  limits:
    aliyun.com/gpu-count: 16
