# Four workers with two L4 cards each. They start together, in one zone, or not at all.
# The cluster needs the PodGroup CRD of kubernetes-sigs/scheduler-plugins.
apiVersion: scheduling.x-k8s.io/v1alpha1
kind: PodGroup
metadata:
  name: train
  annotations:
    kubestow.io/gang-topology-key: topology.kubernetes.io/zone
spec:
  minMember: 4
---
apiVersion: batch/v1
kind: Job
metadata:
  name: train
spec:
  parallelism: 4
  completions: 4
  completionMode: Indexed
  template:
    metadata:
      labels:
        app: train
        scheduling.x-k8s.io/pod-group: train
    spec:
      schedulerName: kubestow
      restartPolicy: Never
      nodeSelector: {nvidia.com/gpu.product: NVIDIA-L4}
      tolerations:
        - {key: nvidia.com/gpu, operator: Exists}
      containers:
        - name: train
          image: example.com/train
          resources:
            requests: {cpu: 16, memory: 64Gi}
            limits: {nvidia.com/gpu: 2}
