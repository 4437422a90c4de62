"""Fixtures for all tests: a clean home, the installed command, and the shared corpora."""

import os
import signal
import subprocess

import pytest
from hypothesis import settings

from rig.redis_server import RedisServer
from rig.support import SHARED, SPAMNB

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")
# A shell's background job ignores Ctrl-C, and the commands under test would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)
TIME_LIMIT = pytest.StashKey()


@pytest.hookimpl(tryfirst=True)
def pytest_timeout_set_timer(item, settings):
    item.stash[TIME_LIMIT] = settings


@pytest.hookimpl(trylast=True)
def pytest_exception_interact(node):
    """pytest-timeout stops its timer at a failure, just when a teardown is likeliest to hang."""
    if TIME_LIMIT in node.stash:
        node.config.hook.pytest_timeout_set_timer(item=node, settings=node.stash[TIME_LIMIT])


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    report = yield
    if report.skipped and os.environ.get("CI"):
        report.outcome = "failed"
        report.longrepr = f"no test may be skipped in CI: {report.longrepr}"
    return report


@pytest.fixture(autouse=True)
def home(tmp_path_factory, monkeypatch):
    """No test sees the settings or the model of whoever runs it."""
    folder = tmp_path_factory.mktemp("home")
    monkeypatch.setenv("HOME", str(folder))
    for name in list(os.environ):
        if name.startswith(("SPAMNB_", "XDG_")):
            monkeypatch.delenv(name)
    # An empty file of the user's own hides the system's.
    config = folder / ".config/spamnb/spamnb.toml"
    if os.path.exists("/etc/spamnb/spamnb.toml"):
        config.parent.mkdir(parents=True)
        config.touch()
    return folder


@pytest.fixture
def spamnb():
    """Run the command and check its exit code. Output is text, unless the input is bytes."""

    def run(*arguments, code=0, stdin="", **options):
        done = subprocess.run(
            [SPAMNB, *map(str, arguments)],
            input=stdin,
            capture_output=True,
            text=isinstance(stdin, str),
            **options,
        )
        assert done.returncode == code, done.stderr
        return done

    return run


@pytest.fixture(scope="session")
def corpus(tmp_path_factory):
    """Unpack a corpus by name, once, and return its folder."""
    root = tmp_path_factory.mktemp("corpora")

    def unpack(name):
        archive = SHARED / "corpora" / f"{name}.tar.xz"
        if not archive.exists():
            pytest.skip(f"needs the corpus {archive}")
        if not (root / name).exists():
            subprocess.run(["tar", "-xf", archive, "--no-same-owner", "-C", root], check=True)
        return root / name

    return unpack


@pytest.fixture(params=["sqlite", "redis"])
def location(request, tmp_path):
    if request.param == "sqlite":
        yield str(tmp_path / "model.db")
    else:
        with RedisServer() as server:
            yield server.url
