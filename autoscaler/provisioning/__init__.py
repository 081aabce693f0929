"""Which nodes to launch for pods that wait, and where each pod goes. Start at `provision`."""
