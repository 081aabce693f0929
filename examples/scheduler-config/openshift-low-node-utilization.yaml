# OpenShift's LowNodeUtilization profile: kube-scheduler's defaults, which spread pods over the nodes.
apiVersion: kubescheduler.config.k8s.io/v1
kind: KubeSchedulerConfiguration
profiles:
  - schedulerName: default-scheduler
