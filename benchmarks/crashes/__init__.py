"""Kills the controller between two calls of a launch or a termination, and checks that nothing leaks."""
