"""The four rules about volumes, and what planning needs to know of storage."""
