# These belong in the workload cluster. An empty spec selects the groups that have a maximum size.
apiVersion: kubestow.io/v1alpha1
kind: ClusterAPINodeClass
metadata:
  name: default
spec: {}
---
apiVersion: kubestow.io/v1alpha1
kind: NodePool
metadata:
  name: general
spec:
  template:
    spec:
      nodeClassRef: {kind: ClusterAPINodeClass, name: default}
