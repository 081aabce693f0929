"""What the benchmarks of cost and repacking share: flags, tables, a cache, and the way into the product."""
