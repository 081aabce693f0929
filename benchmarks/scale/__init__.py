"""Memory and steady-state cost at the largest size of cluster that Kubernetes supports."""
