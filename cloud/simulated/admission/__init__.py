"""Whether a kubelet takes a pod. Pure.

This package referees the scheduler, so it shares no logic with it: not even the reading of quantities.
"""
