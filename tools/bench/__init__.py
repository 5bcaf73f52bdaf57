"""The benchmark. `make bench` runs it, and docs/performance.md describes it."""
