"""Choose the cheapest nodes for groups of pods. Numbers only: nothing here knows Kubernetes.

`problem` defines the input and output, `greedy.greedy` gives a quick answer without OR-Tools, and
`solve.solve` gives the best answer that it finds by a deadline, with a proven lower bound.
"""
