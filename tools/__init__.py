"""Tools for authors, tests and benchmarks. None is installed with the package."""
