"""What a scheduler configuration says, and how its files are read."""
