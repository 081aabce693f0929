"""Scores that go by measured load, and by requests on the nodes that have no measurement."""
