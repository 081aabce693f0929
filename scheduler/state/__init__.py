"""The cluster as the rules see it, kept up to date one change at a time."""
