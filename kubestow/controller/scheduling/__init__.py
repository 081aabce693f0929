"""The loop that takes pending pods to their nodes."""
