# A web tier spread over zones, an API with a disruption budget, and caches that never share a node.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: web
spec:
  replicas: 18
  selector:
    matchLabels: {app: web}
  template:
    metadata:
      labels: {app: web}
    spec:
      schedulerName: kubestow
      topologySpreadConstraints:
        - topologyKey: topology.kubernetes.io/zone
          maxSkew: 1
          whenUnsatisfiable: DoNotSchedule
          labelSelector:
            matchLabels: {app: web}
      containers:
        - name: web
          image: example.com/web
          resources:
            requests: {cpu: 900m, memory: 1Gi}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: api
spec:
  replicas: 10
  selector:
    matchLabels: {app: api}
  template:
    metadata:
      labels: {app: api}
    spec:
      schedulerName: kubestow
      containers:
        - name: api
          image: example.com/api
          resources:
            requests: {cpu: 1500m, memory: 3Gi}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: api
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {app: api}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: cache
spec:
  replicas: 3
  selector:
    matchLabels: {app: cache}
  template:
    metadata:
      labels: {app: cache}
    spec:
      schedulerName: kubestow
      affinity:
        podAntiAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            - topologyKey: kubernetes.io/hostname
              labelSelector:
                matchLabels: {app: cache}
      containers:
        - name: cache
          image: example.com/cache
          resources:
            requests: {cpu: 250m, memory: 4Gi}
