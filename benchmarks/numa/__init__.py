"""Random NUMA pods, placed by the product and admitted by the simulated kubelet."""
