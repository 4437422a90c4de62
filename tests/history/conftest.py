import pytest

from spamnb.settings import Settings
from tests.history.mail import train


@pytest.fixture
def settings(location):
    """Those of a site with a trained model that keeps a history."""
    made = Settings(model=location, history_days=14, domain=("example.net",))
    train(made)
    return made
