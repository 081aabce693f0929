"""The control loops."""
