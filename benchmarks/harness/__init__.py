"""What the benchmarks share: flags, tables, a cache, and the way into the product."""
