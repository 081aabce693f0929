"""Gangs: pods of one PodGroup, of which enough must run together or none at all."""
