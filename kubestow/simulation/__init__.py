"""Connects the simulated cloud to an API server."""
