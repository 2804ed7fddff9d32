"""Benchmarks. Each module prints its figures beside a peer's, taken in the same run."""
