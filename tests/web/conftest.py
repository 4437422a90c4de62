import shutil
from contextlib import ExitStack

import pytest
from playwright.sync_api import expect

from rig.page import DESKTOP, chromium, serving_page
from rig.support import free_port
from spamnb.settings import Settings
from spamnb.web.app import make_app
from tests.web.site import Visit, fill, link

PATIENCE = 30_000


@pytest.fixture(scope="session")
def filled_folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("site")
    fill(Settings(model=str(folder / "model.db"), history_days=14))
    return folder


@pytest.fixture
def settings(filled_folder, tmp_path):
    model = shutil.copytree(filled_folder, tmp_path / "site") / "model.db"
    return Settings(model=str(model), history_days=14, bind=f"127.0.0.1:{free_port()}")


@pytest.fixture
def log():
    """What the page logged. A test that expects lines takes them out."""
    lines = []
    yield lines
    assert lines == []


@pytest.fixture
def app(settings, log):
    return make_app(settings, log.append)


@pytest.fixture
def visit(app, settings):
    return lambda user: Visit(app, link(settings, user))


# Not for the session: while Playwright runs, no other test can start an event loop.
@pytest.fixture(scope="module")
def browser():
    with chromium() as started:
        yield started


@pytest.fixture
def sign_in(browser, settings):
    """Gives a person's page. No page may fail, raise a dialog or load from elsewhere."""
    base, faults = f"http://{settings.bind}", []

    def open_page(user, **options):
        options = {"viewport": DESKTOP, "base_url": base} | options
        page = stack.enter_context(browser.new_context(**options)).new_page()
        page.on("pageerror", lambda error: faults.append(error))
        page.on("dialog", lambda dialog: (faults.append(dialog.message), dialog.dismiss()))
        page.on("request", lambda each: each.url.startswith(base) or faults.append(each.url))
        page.goto(link(settings, user))
        assert page.url == f"{base}/"
        return page

    expect.set_options(timeout=PATIENCE)
    site = "--model", settings.model, "--history-days", 14, "--bind", settings.bind
    site += tuple(word for each in settings.domain for word in ("--domain", each))
    with serving_page(*site), ExitStack() as stack:
        yield open_page
    assert faults == []
