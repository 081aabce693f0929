"""A model of Karpenter v1.14's packing and consolidation, written from its described behaviour.

It is not Karpenter, and it shares no code with Kubestow. It has one on-demand pool and pods of one priority.
Where it simplifies, it aims to favour Karpenter: it has no time-outs, and always gets the cheapest type.
"""
