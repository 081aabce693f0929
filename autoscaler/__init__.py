"""Which nodes should exist. Pure: a snapshot goes in, a plan comes out."""
