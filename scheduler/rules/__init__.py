"""Whether a pod fits a node: one file a rule, all listed in the registry."""
