"""NUMA zones: what a node's kubelet holds in each, and what it will make of the next pod."""
