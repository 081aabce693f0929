"""Where a pod may and should go. Pure: no I/O, clock or metrics."""
