"""The loops that launch, keep and end the nodes that Kubestow owns."""
