"""What a node that does not exist yet will look like."""
