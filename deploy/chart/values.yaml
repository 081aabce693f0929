image:
  # Where you pushed the image built from deploy/Dockerfile.
  repository: kubestow
  # The chart's version if empty.
  tag: ""
  pullPolicy: IfNotPresent
  # Names of Secrets in the release's namespace, and in kube-system too for the topology agent.
  pullSecrets: []

replicas: 2

# Decides everything and changes nothing, beside whatever runs the cluster now. It is one replica that may
# only read, and write the ConfigMap kube-system/kubestow-shadow. With cloud: aws, it reads AWS's prices.
shadow:
  enabled: false
  # NodePools, node classes and other objects that add to the cluster's, or replace those of the same name.
  manifests: []

# Where nodes come from: aws, cluster-api, simulated, or none to schedule only.
cloud: none
aws:
  clusterName: ""
  region: ""
  interruptionQueue: ""
  # For IRSA. Leave it empty with EKS Pod Identity, whose association names the service account.
  roleArn: ""
clusterApi:
  # The Cluster object that stands for this cluster, and its namespace in the management cluster.
  clusterName: ""
  namespace: default
  # A Secret in the release's namespace with a kubeconfig for the management cluster, and its key.
  # Leave it empty if the cluster manages itself. The chart then grants the rights in the Cluster's namespace.
  kubeconfigSecret: ""
  kubeconfigKey: kubeconfig
  # Narrows those rights from every infrastructure and bootstrap kind to these and their templates, such as
  # [vspheremachines.infrastructure.cluster.x-k8s.io, kubeadmconfigs.bootstrap.cluster.x-k8s.io]
  clonedKinds: []

# The schedulerName of the pods that Kubestow binds.
schedulerName: kubestow
# A KubeSchedulerConfiguration. One of its profiles must be schedulerName.
config: {}
# Launch nodes for pods that another scheduler finds unschedulable. Turn it off while Karpenter or
# Cluster Autoscaler serves those.
serveOtherSchedulers: true
# Let `kubestow migrate` pause and restore Karpenter's NodePools, and create its NodeClaims to go back.
migrateFromKarpenter: false
logLevel: info
# More flags of `kubestow run`, such as --repack-dry-run.
extraArgs: []
extraEnv: []

# Instance types and on-demand prices for --catalog, where the Pricing API is out of reach or you pay other prices.
catalog:
  # The file itself: --set-file catalog.csv=prices.csv
  csv: ""
  # Or a ConfigMap of yours in the release's namespace, and its key. Restart the pods after changing it.
  configMap: ""
  key: catalog.csv

# Makes Kubestow the default scheduler of the chosen namespaces. kube-system and the release's own never are.
webhook:
  enabled: false
  # null chooses every namespace. Helm adds your labels to this one; set it to null to drop it.
  namespaceSelector:
    matchLabels:
      kubestow.io/default-scheduler: "true"
  port: 9443
  # An https:// address of the webhook, ending in /mutate, for API servers that cannot reach its Service.
  url: ""

# The probes are open. The metrics and the page need a token that RBAC allows, or `kubectl port-forward`.
listen:
  # An IP address, or empty for every interface, IPv4 and IPv6.
  address: ""
  # HTTP, for the probes and port-forwarding.
  port: 8080
  # HTTPS with a self-signed certificate, for those who send a token.
  securePort: 8443
# Whether only the named peers may reach those two ports.
networkPolicy:
  enabled: false
  from: []

serviceAccount:
  annotations: {}
podAnnotations: {}
# Default uses the node's resolver, so the cloud can be reached while the cluster's DNS has no node to run on.
# It knows no Service: choose ClusterFirst if config names Prometheus or a load-watcher by one.
dnsPolicy: Default
priorityClassName: system-cluster-critical
resources:
  requests: {cpu: "1", memory: 1Gi}
nodeSelector:
  kubernetes.io/os: linux
tolerations:
  - {key: CriticalAddonsOnly, operator: Exists}

# The first two need the Prometheus Operator. The dashboard is a ConfigMap for Grafana's sidecar.
monitoring:
  # It comes with a service account and a token that may read metrics and nothing else.
  serviceMonitor: false
  alerts: false
  dashboard: false
  labels: {}

# Publishes NodeResourceTopology on clusters without NFD. It runs in kube-system.
topologyAgent:
  enabled: false
  # Turn it off where NodeResourceTopology is defined already.
  installCrd: true
  # With kubeadm: {path: /var/lib/kubelet/config.yaml, type: File}
  kubeletConfig: {path: /etc/kubernetes/kubelet, type: Directory}
