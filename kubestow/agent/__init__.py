"""The topology agent, which publishes its node's NodeResourceTopology."""
