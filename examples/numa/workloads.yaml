# Limits without requests make a pod Guaranteed, and whole CPUs get it pinned.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: transcoder
spec:
  replicas: 3
  selector:
    matchLabels: {app: transcoder}
  template:
    metadata:
      labels: {app: transcoder}
    spec:
      schedulerName: kubestow
      nodeSelector: {example.com/pinned: "true"}
      initContainers:
        - name: fetch-profiles
          image: example.com/fetch
          resources:
            limits: {cpu: 2, memory: 1Gi}
      containers:
        - name: transcoder
          image: example.com/transcoder
          resources:
            limits: {cpu: 20, memory: 16Gi}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: packet-router
spec:
  replicas: 4
  selector:
    matchLabels: {app: packet-router}
  template:
    metadata:
      labels: {app: packet-router}
      annotations:
        # Holds in any pool: the pod goes only where it is sure to stay in one zone.
        kubestow.io/numa-alignment: single-zone
    spec:
      schedulerName: kubestow
      nodeSelector: {example.com/pinned: "true"}
      containers:
        - name: router
          image: example.com/router
          resources:
            limits: {cpu: 8, memory: 8Gi}
        - name: metrics
          image: example.com/metrics
          resources:
            limits: {cpu: 200m, memory: 128Mi}
