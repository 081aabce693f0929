"""A Cluster API management cluster on a sandbox: its real CRDs, and stand-ins for its controllers."""
