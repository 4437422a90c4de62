import pytest

from spamnb.store.locations import open_store
from tests.store.redis_server import RedisServer


@pytest.fixture
def server():
    with RedisServer() as running:
        yield running


@pytest.fixture
def location(server):
    return server.url


@pytest.fixture
def store(location):
    """An empty model."""
    opened = open_store(location)
    opened.create()
    return opened
