"""Fetches node load for the load-aware scores."""
