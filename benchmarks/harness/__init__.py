"""What the benchmarks share: flags, tables, a cache, meters, and the way into the product."""
