"""How the running controller is watched: logs, probes and metrics."""
