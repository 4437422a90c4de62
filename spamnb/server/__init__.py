"""The daemon: listeners, the next hop, workers and metrics."""
