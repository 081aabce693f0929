"""Whether a kubelet takes a pod. Pure.

This package referees the scheduler, so it imports nothing from it: not even the reading of quantities.
"""
