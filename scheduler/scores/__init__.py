"""Where a pod should go: one score a file, each from 0 to 100 a node, summed by registry.total."""
