"""Which nodes should go, what replaces them, and in what order pods move."""
