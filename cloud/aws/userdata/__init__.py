"""User data for each image family, merged with the user's own."""
