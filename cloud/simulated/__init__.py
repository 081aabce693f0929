"""A cloud that stands in for machines and kubelets, and keeps all its state in the API server."""
