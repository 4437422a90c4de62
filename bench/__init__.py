"""Benchmarks. Each is run from the top of the checkout, as `python -m bench.NAME`."""
