"""The page and `spamnb report` name the same states, each with its next step."""

import json
from dataclasses import replace
from pathlib import Path

import pytest

from rig.support import free_port
from spamnb.history.moves import DOVECOT, Moves
from spamnb.history.search import History, Query
from spamnb.policy.tallies import change_tally, read_tallies
from spamnb.server.checkup import check_up
from spamnb.store.handle import Store
from spamnb.web.app import make_app
from tests.history.mail import ANN
from tests.web.site import (
    HOSTILE,
    PAGES,
    POSTMASTER,
    POSTMASTERS_PAGES,
    Visit,
    address_of,
    link,
    words_of,
)


@pytest.fixture
def both(spamnb, log, monkeypatch):
    """The report's warnings, after a check that the page shows each."""

    def warnings(settings, harm=lambda: None, code=0):
        postmaster = Visit(make_app(settings, log.append), link(settings, POSTMASTER))
        harm()
        monkeypatch.setenv("SPAMNB_METRICS", settings.metrics or "")
        options = "--model", settings.model, "--history-days", 14, "--json"
        found = json.loads(spamnb("report", *options, code=code).stdout)["warnings"]
        page = postmaster.text("/")
        assert all(each.replace("`", "") in page for each in found)
        return found

    return warnings


def stop(settings, account):
    store = Store(settings.model).site_data
    change_tally(store, account, lambda tally, now: tally.counting("ab", 1, True, now))


@pytest.mark.parametrize(
    ("ending", "step", "code"),
    [
        ("", "train --rebuild", 2),
        (".site", "set the rules", 0),
        (".history", "Move it away", 2),
        (".moves", "Move it away", 0),
    ],
)
def test_a_damaged_store(both, settings, ending, step, code):
    file = Path(settings.model + ending)
    [warning] = both(settings, lambda: file.write_bytes(b"noise" * 1000), code)
    assert str(file) in warning and step in warning


@pytest.mark.parametrize("ending", ["", ".site", ".history", ".moves", ".keys"])
def test_every_page_that_a_damaged_store_breaks_names_the_next_step(settings, visit, log, ending):
    ann, postmaster, door = visit(ANN), visit(POSTMASTER), link(settings, POSTMASTER)
    paths = [*PAGES, *POSTMASTERS_PAGES, address_of(settings, "Prize"), door[door.index("/sign") :]]
    Path(settings.model + ending).write_bytes(b"noise" * 1000)
    [warning] = check_up(settings, 0)[0].store_warnings
    # Without the keys, nobody is known to be the postmaster.
    for visitor, is_told in (ann, False), (postmaster, ending != ".keys"):
        answers = [visitor.get(path) for path in paths]
        broken = [words_of(each) for each in answers if each.status_code == 500]
        assert broken
        for page in broken:
            assert (warning.replace("`", "") if is_told else "spamnb report") in page
            assert (settings.model in page) == is_told
    log.clear()


def test_a_stopped_mover(both, settings):
    moves = Moves(settings)
    moves.beat(DOVECOT, running=False)
    assert both(settings) == []
    [warning] = check_up(replace(settings, pull_back=True), 0)[0].warnings
    assert warning.startswith("No mail is released or pulled back: the mover is not running")
    moves.request(next(History(settings).search(Query(subject="Prize"))), "inbox")
    [warning] = both(settings)
    assert warning.startswith("1 message waits to be moved") and "spamnb-move" in warning
    moves.beat(DOVECOT, running=True)
    assert both(settings) == []


def test_a_stopped_relay(both, settings):
    [warning] = both(replace(settings, metrics=f"127.0.0.1:{free_port()}"))
    assert "The relay is not answering" in warning and "systemctl restart spamnb" in warning


def test_a_new_site(both, settings, tmp_path):
    model, mail = both(replace(settings, model=str(tmp_path / "new.db")), code=2)
    assert "`spamnb train --mailbox PATH`" in model and "Send yourself a message" in mail


def test_a_redis_that_is_down_is_named_once(settings):
    report, _ = check_up(replace(settings, model=f"redis://127.0.0.1:{free_port()}"), 0)
    [warning] = report.warnings
    assert "Check that" in warning


def test_only_the_postmaster_sees_and_unlocks_a_stopped_account(both, settings, visit):
    stop(settings, ANN)
    [warning] = both(settings)
    assert warning.startswith(f"{ANN} is stopped")
    ann, postmaster = visit(ANN), visit(POSTMASTER)
    assert ann.post("/unlock", account=ANN).status_code == 403
    assert read_tallies(Store(settings.model).site_data)[ANN].stops
    page = words_of(postmaster.post("/unlock", account=ANN))
    assert f"{ANN} can send again" in page and "Needs a look" not in page
    assert f"{ANN} is not stopped" in words_of(postmaster.post("/unlock", account=ANN))


def test_an_accounts_name_stays_text(settings, visit):
    stop(settings, HOSTILE)
    assert "<img src=x" not in visit(POSTMASTER).get("/").text
