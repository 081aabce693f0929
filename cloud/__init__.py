"""Offerings and machines."""
