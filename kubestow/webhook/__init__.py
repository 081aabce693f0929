"""Admission that hands chosen namespaces' pods to Kubestow, where kube-scheduler cannot be stopped."""
