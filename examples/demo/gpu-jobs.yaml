# Two small jobs of one GPU each, and one that needs four on a node.
apiVersion: batch/v1
kind: Job
metadata:
  name: transcribe
spec:
  parallelism: 2
  completions: 2
  template:
    metadata:
      labels: {app: transcribe}
    spec:
      schedulerName: kubestow
      restartPolicy: Never
      tolerations:
        - {key: nvidia.com/gpu, operator: Exists}
      containers:
        - name: transcribe
          image: example.com/transcribe
          resources:
            requests: {cpu: 2, memory: 8Gi}
            limits: {nvidia.com/gpu: 1}
---
apiVersion: batch/v1
kind: Job
metadata:
  name: fine-tune
spec:
  parallelism: 1
  completions: 1
  template:
    metadata:
      labels: {app: fine-tune}
    spec:
      schedulerName: kubestow
      restartPolicy: Never
      tolerations:
        - {key: nvidia.com/gpu, operator: Exists}
      containers:
        - name: fine-tune
          image: example.com/fine-tune
          resources:
            requests: {cpu: 24, memory: 96Gi}
            limits: {nvidia.com/gpu: 4}
