"""Picks the store for a model's location."""

from spamnb.store.interface import Store
from spamnb.store.sqlite import SqliteStore


def open_store(location: str) -> Store:
    """The store at a path. Nothing is read or made yet."""
    return SqliteStore(location)
