"""Planning in a process of its own, on a replica of the cluster, so that binding never waits for it."""
