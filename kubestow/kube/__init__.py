"""Input from and output to the Kubernetes API server."""
