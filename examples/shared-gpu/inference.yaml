# Two models that take a part of a card each, and a service that has two cards to itself.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: embed
spec:
  replicas: 4
  selector:
    matchLabels: {app: embed}
  template:
    metadata:
      labels: {app: embed}
    spec:
      schedulerName: kubestow
      tolerations:
        - {key: nvidia.com/gpu, operator: Exists}
      containers:
        - name: embed
          image: example.com/embed
          resources:
            requests: {cpu: 500m, memory: 2Gi}
            limits: {aliyun.com/gpu-mem: 5}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: rerank
spec:
  replicas: 2
  selector:
    matchLabels: {app: rerank}
  template:
    metadata:
      labels: {app: rerank}
    spec:
      schedulerName: kubestow
      tolerations:
        - {key: nvidia.com/gpu, operator: Exists}
      containers:
        - name: rerank
          image: example.com/rerank
          resources:
            requests: {cpu: 1, memory: 4Gi}
            limits: {aliyun.com/gpu-mem: 6}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: chat
spec:
  replicas: 1
  selector:
    matchLabels: {app: chat}
  template:
    metadata:
      labels: {app: chat}
    spec:
      schedulerName: kubestow
      tolerations:
        - {key: nvidia.com/gpu, operator: Exists}
      containers:
        - name: chat
          image: example.com/chat
          resources:
            requests: {cpu: 4, memory: 16Gi}
            limits: {aliyun.com/gpu-count: 2}
          env:
            - name: NVIDIA_VISIBLE_DEVICES
              valueFrom:
                fieldRef:
                  fieldPath: metadata.annotations['kubestow.io/gpu-cards']
