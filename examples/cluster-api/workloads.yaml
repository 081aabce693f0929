# More than the two large machines hold, so small ones take the rest.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: web
spec:
  replicas: 36
  selector:
    matchLabels: {app: web}
  template:
    metadata:
      labels: {app: web}
    spec:
      schedulerName: kubestow
      containers:
        - name: web
          image: registry.k8s.io/pause:3.10
          resources:
            requests: {cpu: "1", memory: 2Gi}
---
# Three would fit a machine's 30 free CPUs, but each NUMA zone holds only one.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: router
spec:
  replicas: 3
  selector:
    matchLabels: {app: router}
  template:
    metadata:
      labels: {app: router}
    spec:
      schedulerName: kubestow
      nodeSelector: {kubestow.io/machine-deployment: aligned}
      tolerations:
        - {key: example.com/aligned, operator: Exists}
      containers:
        - name: router
          image: registry.k8s.io/pause:3.10
          resources:
            limits: {cpu: "10", memory: 16Gi}
