"""Follows topology reports, and learns from pods that a kubelet rejects."""
