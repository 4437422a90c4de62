from contextlib import ExitStack

import pytest
from click.testing import CliRunner

from rig.imap_providers import (
    OK,
    PASSWORD,
    Exchange,
    Gmail,
    ICloud,
    Microsoft,
    NetEase,
    Provider,
    Yahoo,
)
from spamnb.cli.commands.sort import sort
from spamnb.errors import InputError, TemporaryError
from spamnb.training import watch
from tests.mailboxes.stored import messages
from tests.training.site import HAM, OTHER_HAM, Site

GTUBE = b"XJS*C4JDBQADN1.NSBN3*2IDNEN*GTUBE-STANDARD-ANTI-UBE-TEST-EMAIL*C.34X\r\n"
SPAM = [each + GTUBE for each in messages("spam", 50)]


def answering(data):
    return type("Odd", (Provider,), {"unreadable": lambda _, *ids: (data % ids, OK)})


PROVIDERS = [Yahoo, Microsoft, Exchange, NetEase, Gmail, ICloud]
ODD = [
    answering(b"* %d FETCH (UID %d BODY[] NIL)\r\n"),
    answering(b'* %d FETCH (UID %d BODY[] "")\r\n'),
    answering(b"* %d FETCH (UID %d BODY[] 7)\r\n"),
    answering(b"* %d FETCH (UID %d BODY[])\r\n"),
    answering(b"no such reply %d %d\r\n"),
]


@pytest.fixture
def start(monkeypatch, password):
    monkeypatch.setenv("SPAMNB_IMAP_PASSWORD", PASSWORD)
    with ExitStack() as servers:
        yield lambda kind=Provider: servers.enter_context(kind())


@pytest.fixture
def site(tmp_path):
    return Site(tmp_path)


def run_sort(site, server):
    arguments = [server.url, "--model", site.settings.model]
    return CliRunner().invoke(sort, arguments, catch_exceptions=False).output


def train(site, server):
    """How many ham lessons count afterwards."""
    site.skips.clear()
    site.train(mailboxes=[server.url])
    return site.holds[0]


def skipped(site):
    return [each.source.split("/", 3)[3] for each in site.skips]


@pytest.mark.parametrize("kind", PROVIDERS)
def test_sort_names_what_it_cannot_fetch_and_sorts_it_later(start, site, kind):
    server = start(kind)
    server.add("INBOX", SPAM[:3])
    server.damaged = {("INBOX", 2)}
    for _ in range(2):
        said = run_sort(site, server)
        assert said.count("INBOX/;UID=2: ") == 1 and "held back 1 new message" in said
        assert "no new mail" not in said
        assert server.messages("INBOX") == [SPAM[1]]
    server.damaged.clear()
    # Read meanwhile, and older than sorted mail, it looks as if a person had put it there.
    server.folders["INBOX"].mail[2] = SPAM[1], True
    assert "Moved 1 of 1 new message." in run_sort(site, server)
    assert server.messages(server.junk) == [SPAM[0], SPAM[2], SPAM[1]]


@pytest.mark.parametrize("kind", PROVIDERS + ODD)
def test_train_names_what_it_cannot_fetch_and_learns_it_later(start, site, kind):
    server = start(kind)
    server.add("Archive", messages("ham", 5), seen=True)
    server.damaged = {("Archive", 2)}
    for _ in range(2):
        assert (train(site, server), skipped(site)) == (4, ["Archive/;UID=2"])
    server.damaged.clear()
    assert (train(site, server), skipped(site)) == (5, [])


def test_a_message_that_cannot_be_moved_holds_up_no_other(start, site):
    server = start(Yahoo)
    server.add("INBOX", SPAM[:2])
    server.script = {"MOVE 1[ ,]": ["NO [UNAVAILABLE] UID MOVE Server error"]}
    with pytest.raises(TemporaryError):
        run_sort(site, server)
    server.add("INBOX", SPAM[2:3])
    assert "UID=1: this spam stays in the inbox" in run_sort(site, server)
    assert server.messages("Bulk") == SPAM[1:3]
    server.script = {}
    run_sort(site, server)
    assert server.messages("INBOX") == []
    assert not any(lesson.deliberate for lesson in site.lessons())


def test_a_move_that_only_says_ok_is_not_reported_and_is_made_later(start, site):
    server = start()
    server.add("INBOX", SPAM[:2])
    server.script = {"MOVE": ["OK done"]}
    with pytest.raises(TemporaryError, match="left mail behind"):
        run_sort(site, server)
    server.script = {}
    assert "moved 2 to Junk" in run_sort(site, server)
    assert server.messages("Junk") == SPAM[:2]


@pytest.mark.parametrize(
    ("reply", "reason"),
    [
        (["NO [UNAVAILABLE] later"], "the server refused FETCH: [UNAVAILABLE] later"),
        (["BAD Command Error. 10"], "the server refused FETCH: Command Error. 10"),
        (["* BYE System error", "OK"], "lost the connection to the server: System error"),
    ],
)
def test_the_reason_for_a_skip_is_the_servers_own_words(start, site, reply, reason):
    server = start()
    server.add("Archive", [HAM], seen=True)
    server.script = {"FETCH": reply}
    train(site, server)
    assert [each.reason for each in site.skips] == [reason]


def test_an_outage_costs_few_commands_and_no_message(start, site):
    server = start(Microsoft)
    server.add("Archive", messages("ham", 300), seen=True)
    server.script = {"FETCH": ["NO Server Unavailable. 15"]}
    assert train(site, server) == 0 and skipped(site)[-1] == "Archive"
    assert sum("FETCH" in each for each in server.commands) < 60
    server.script, server.damaged = {}, {("Archive", uid) for uid in range(1, 51)}
    assert train(site, server) == 250


def test_a_spammer_cannot_pose_as_exchanges_report(start, site):
    server = start()
    pose = b"Received: by mx.example.org\r\nFrom: Microsoft Exchange Server 2010\r\n\r\n"
    server.add("INBOX", [pose + GTUBE])
    assert "Moved 1 of 1" in run_sort(site, server)


@pytest.mark.parametrize(
    "script",
    [
        {"EXAMINE .Archive": ["NO [UNAVAILABLE] Failed to open mailbox"]},
        {"Archive: UID SEARCH": ["NO Server Unavailable. 15"]},
        {"Archive: UID SEARCH": ["OK done"]},
        {"Archive: UID SEARCH": ["* SEARCH what", "OK done"]},
        {"Archive: .*UNDELETED": ["* SEARCH 1", "OK done"]},
    ],
)
def test_what_is_not_listed_is_not_taken_for_deleted(start, site, script):
    server = start()
    server.add("Archive", [HAM, OTHER_HAM], seen=True)
    train(site, server)
    server.script = script
    for _ in range(2):
        assert (train(site, server), skipped(site)) == (2, ["Archive"])
    server.script = {}
    del server.folders["Archive"].mail[2]
    assert train(site, server) == 1


def test_mail_that_moved_to_where_it_cannot_be_fetched_is_not_taken_for_deleted(start, site):
    server = start(Yahoo)
    server.add("Work", messages("ham", 3), seen=True)
    train(site, server)
    server.add("Archive", [server.folders["Work"].mail.pop(1)[0]], seen=True)
    server.damaged = {("Archive", 1)}
    assert [train(site, server) for _ in range(3)] == [3, 3, 3]
    # A message that stays damaged does not hide later deletions.
    del server.folders["Work"].mail[2]
    assert train(site, server) == 2
    del server.folders["Archive"].mail[1]
    assert train(site, server) == 1


@pytest.mark.parametrize("fault", ["message", "listing", "window"])
def test_a_rebuild_keeps_the_lessons_of_mail_that_it_cannot_read(start, site, fault):
    server = start(Yahoo)
    server.add("Archive", messages("ham", 25)[:23], seen=True)
    server.add("Work", messages("ham", 25)[23:], seen=True)
    assert train(site, server) == 25
    del server.folders["Work"].mail[1]
    if fault == "message":
        server.damaged = {("Archive", 2)}
    elif fault == "listing":
        server.script = {"EXAMINE .Archive": ["NO [UNAVAILABLE] Failed to open mailbox"]}
    else:
        server.window = 20
    for _ in range(2):
        site.train(mailboxes=[server.url], rebuild=True)
        kept = {"message": 1, "listing": 23, "window": 3}[fault]
        assert (site.holds[0], site.learned.kept) == (24, kept)
        assert train(site, server) == 24
    server.damaged, server.script, server.window = set(), {}, 100
    del server.folders["Archive"].mail[2]
    assert train(site, server) == 23


def test_sort_comes_back_to_what_was_not_listed(start, site):
    server = start()
    server.add("INBOX", SPAM[:2])
    server.script = {"INBOX: .*:.* UNDELETED": ["* SEARCH 2", "OK done"]}
    assert "did not list 1 of its messages" in run_sort(site, server)
    server.script = {}
    run_sort(site, server)
    assert server.messages("Junk") == [SPAM[1], SPAM[0]]


def test_watching_takes_nothing_for_deleted_and_tries_again(start, site, monkeypatch):
    server = start(Yahoo)
    server.add("Archive", [HAM], seen=True)
    trainer = site.trainer(mailboxes=[server.url])
    follower = watch.Follower(trainer, site.skipped)
    trainer.apply(trainer.plan())
    server.add("Archive", [OTHER_HAM], seen=True)
    server.script = {"Archive: UID SEARCH": ["OK done"]}
    list(trainer.update(follower.changed_accounts()))
    assert site.lessons() and "ham deleted" not in site.states()
    server.script = {}
    assert follower.changed_accounts() == []
    monkeypatch.setattr(watch, "IMAP_RECHECK_SECONDS", 0)
    assert [done.ham for _, done in trainer.update(follower.changed_accounts())] == [2]
    trainer.close()


def test_no_command_goes_over_the_message_limit(start, site):
    server = start(Yahoo)
    server.add("Archive", messages("ham", 70), seen=True)
    assert (train(site, server), skipped(site)) == (70, [])
    server.add("INBOX", SPAM)
    run_sort(site, server)
    assert server.messages("Bulk") == SPAM


def test_mail_that_slides_out_of_yahoos_view_is_not_taken_for_deleted(start, site):
    server = start(Yahoo)
    server.window = 20
    server.add("Archive", messages("ham", 20), seen=True)
    assert (train(site, server), skipped(site)) == (20, [])
    server.add("Archive", messages("ham", 5, start=20), seen=True)
    assert (train(site, server), skipped(site)) == (25, ["Archive"])
    del server.folders["Archive"].mail[15]
    assert train(site, server) == 24


@pytest.mark.parametrize("omits", ["UIDNEXT", "UIDVALIDITY", "EXISTS", "UNSEEN"])
def test_a_reply_may_omit_a_number(start, site, omits):
    server = start()
    server.omits = [omits]
    server.add("INBOX", SPAM[:1])
    assert "Moved 1 of 1" in run_sort(site, server)


@pytest.mark.parametrize(
    "verb", ["CAPABILITY", "ID", "LIST", "STATUS", "EXAMINE", "SEARCH", "FETCH"]
)
@pytest.mark.parametrize("data", [None, "x y", "((1) NIL) (a)", '"é" (UIDNEXT x)'])
def test_a_malformed_reply_is_no_crash_and_loses_nothing(start, site, verb, data):
    server = start()
    server.add("INBOX", SPAM[:1])
    name = {"EXAMINE": "EXISTS", "FETCH": "1 FETCH"}.get(verb, verb)
    server.script = {f": (UID )?{verb}": [f"* {name} {data}"] * (data is not None) + ["OK done"]}
    try:
        assert "no new mail" not in run_sort(site, server)
    except TemporaryError:
        assert verb not in ("ID", "STATUS", "FETCH")
    server.script = {}
    run_sort(site, server)
    assert server.messages("Junk") == SPAM[:1]


@pytest.mark.parametrize(
    ("reply", "error"),
    [
        ("NO Server Unavailable. 15", TemporaryError),
        ("NO [UNAVAILABLE] Service temporarily unavailable", TemporaryError),
        ("BAD Request is throttled.", TemporaryError),
        ("NO AUTHENTICATE failed.", InputError),
    ],
)
def test_only_a_refused_password_is_final_and_none_is_sent_twice(start, site, reply, error):
    server = start()
    server.script = {"AUTHENTICATE": [reply]}
    with pytest.raises(error):
        train(site, server)
    assert not any(each.startswith("LOGIN") for each in server.commands)


def test_login_is_not_tried_where_it_is_disabled(start, site):
    server = start(NetEase)
    server.capabilities += " LOGINDISABLED"
    with pytest.raises(InputError, match="Not support"):
        train(site, server)


def test_exchanges_other_folders_teach_nothing(start, site):
    server = start(Microsoft)
    names = "Kalender", "Calendrier/Anniversaires", "Journal", "連絡先", "Задачи", "Kunden/Kontakte"
    for name, message in zip(names, messages("ham", 6), strict=True):
        server.add(name, [message], seen=True)
    assert train(site, server) == 1
    assert site.plan.folders["ada@example.org"]["Kunden/Kontakte"].new == 1
