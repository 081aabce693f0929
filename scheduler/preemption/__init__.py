"""Which pods must give way, and on which node, for a pod of higher priority."""
