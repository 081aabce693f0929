# A node is not Ready until the first runs on it, and advertises no GPU until the second does.
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: cni
  namespace: kube-system
spec:
  selector:
    matchLabels: {app: cni}
  template:
    metadata:
      labels: {app: cni}
    spec:
      schedulerName: kubestow
      priorityClassName: system-node-critical
      hostNetwork: true
      tolerations:
        - operator: Exists
      containers:
        - name: cni
          image: example.com/cni
          resources:
            requests: {cpu: 50m, memory: 64Mi}
---
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: nvidia-device-plugin
  namespace: kube-system
spec:
  selector:
    matchLabels: {app: nvidia-device-plugin}
  template:
    metadata:
      labels: {app: nvidia-device-plugin}
    spec:
      schedulerName: kubestow
      priorityClassName: system-node-critical
      nodeSelector: {karpenter.k8s.aws/instance-gpu-manufacturer: nvidia}
      tolerations:
        - operator: Exists
      containers:
        - name: nvidia-device-plugin
          image: example.com/nvidia-device-plugin
          resources:
            requests: {cpu: 50m, memory: 64Mi}
