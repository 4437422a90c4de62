"""A hacked account, as the milter sees it."""

import json
import socket
from concurrent.futures import ThreadPoolExecutor
from email import message_from_bytes, policy

import pytest

from rig.support import make_maildir, wait_for
from spamnb.policy.correspondents import sent_mail, store_sent
from spamnb.policy.hashed_names import today
from spamnb.policy.tallies import HOUR, Tally, read_tallies
from spamnb.settings import Settings
from spamnb.store.handle import Store
from spamnb.users import show_user
from tests.server.milter.client import CONNECT, MAIL, QUIT, offer, packet, replies, transaction

ADA = "ada@example.org"
HEAD = b"From: Ada King <ada@example.org>\r\nTo: you@example.net\r\nMessage-ID: <1@example.org>\r\n"
NOTE = HEAD + b"Subject: Minutes\r\n\r\nThanks, I have read the minutes. See you on Monday.\r\n"
PITCH = HEAD + (
    b"Subject: FREE money, guaranteed!\r\nX-Priority: 1\r\n\r\n"
    b"Dear friend, you have won a million dollars! Click here to claim your free cash prize now. "
    b"This special offer is guaranteed. Order today, save money, lowest prices, no credit check. "
    b"To be removed from our mailing list click here.\r\n"
)
SPAM = PITCH + b"http://203.0.113.9/win http://bit.ly/x\r\n"
SALE = PITCH + b"https://shop.example.org/sale\r\n"


def victims(count, start=0):
    return [f"victim{start + number}@example.net" for number in range(count)]


def submit(daemon, message, to, login=ADA, sender=ADA):
    """The milter's answer to the whole message."""
    envelope = packet(b"D", b"M{auth_authen}\0%b\0" % login.encode())
    envelope += packet(b"M", b"<%b>\0" % sender.encode())
    envelope += b"".join(packet(b"R", b"<%b>\0" % each.encode()) for each in to)
    with socket.create_connection(("127.0.0.1", daemon.port), 60) as client:
        client.sendall(offer() + CONNECT + envelope + transaction(message)[len(MAIL) :] + QUIT)
        answers = replies(client.makefile("rb").read())
    return [each for each in answers if each[:1] in b"ymih"]


def passes(*arguments, **options):
    answer = submit(*arguments, **options)
    assert not answer or answer[0].startswith(b"y450 4.7.1 Your account is stopped")
    return not answer


@pytest.fixture
def settings(tmp_path):
    return Settings(model=str(tmp_path / "site.db"), domain=("example.org",))


@pytest.fixture
def options(settings, spamnb, tmp_path):
    make_maildir(tmp_path / "one", [NOTE])
    spamnb("train", "--model", settings.model, "--ham", tmp_path / "one")
    return "--model", settings.model, "--domain", "example.org"


@pytest.fixture
def milter(serve, options):
    return lambda *more, **named: serve(*options, *more, scheme="milter://", **named)


def tallies(settings):
    return read_tallies(Store(settings.model).site_data)


def test_two_hosts_share_one_count_and_one_notice(serve, spamnb, location, hop, tmp_path):
    hop.script[b"data"] = b"354 go\r\n"
    make_maildir(tmp_path / "one", [NOTE])
    site = "--model", location, "--domain", "example.org"
    spamnb("train", *site, "--ham", tmp_path / "one")
    more = "--mail-server", f"127.0.0.1:{hop.port}", "--history-days", 7
    hosts = [serve(*site, *more, scheme="milter://", workers=2) for _ in range(2)]
    with ThreadPoolExecutor(40) as pool:
        sent = pool.map(lambda n: passes(hosts[n % 2], SPAM, victims(25, 25 * n)), range(40))
        assert sum(sent) == 4
    wait_for(lambda: hop.messages and not read_tallies(Store(location).site_data)[ADA].notice_due)
    later = serve(*site, *more, scheme="milter://")
    assert not passes(later, NOTE, ["bo@example.org"])
    assert passes(later, NOTE, victims(1), login="bo")

    status, health = later.health()
    [advice] = health["problems"]
    assert (status, health["causes"], later.metric("accounts_stopped")) == (503, ["outgoing"], 1)
    assert f"`spamnb user unlock {ADA}`" in advice
    assert json.loads(spamnb("report", *site, "--json").stdout)["warnings"][0] == advice
    [notice] = hop.messages
    assert advice in message_from_bytes(notice, policy=policy.default).get_content()
    assert show_user(ADA, Settings(model=location)).correspondents == 0
    entry = json.loads(spamnb("history", *site, "--subject", "FREE", "--limit", 1, "--json").stdout)
    assert entry["verdict"] == "ham" and entry["score"] >= 5

    assert ADA in spamnb("user", "unlock", "adam", *site, code=2).stderr
    assert "can send again" in spamnb("user", "unlock", "Ada", *site).stdout
    wait_for(lambda: passes(later, NOTE, victims(1)))
    assert later.health()[0] == 200


def test_no_trick_of_envelope_or_header_starts_another_count(milter):
    daemon = milter("--outgoing-limit", 7)
    assert passes(daemon, NOTE, victims(8))
    wait_for(lambda: "user=ada@example.org" in daemon.log)
    assert passes(daemon, SPAM, victims(1, 0), sender="")
    assert passes(daemon, SPAM, victims(1, 1), login="ADA+x@Example.org", sender="bo@example.org")
    assert passes(daemon, b"Auto-Submitted: auto-replied\r\n" + SPAM, victims(1, 2), login="ada")
    assert passes(daemon, SPAM.replace(b"Subject:", b"Subject: Fwd:"), victims(1, 3))
    assert passes(daemon, b"List-Unsubscribe: <mailto:ada@example.org>\r\n" + SPAM, victims(1, 4))
    assert passes(daemon, SPAM + b"https://example.org/\r\n", victims(1, 5))
    assert passes(daemon, SPAM, ["victim%example.net@example.org"])
    assert not passes(daemon, SALE + b"Write to agent@example.com\r\n", victims(1, 7))


def test_only_distinct_strangers_count(milter, settings):
    old, new = (NOTE.replace(b"you@", name) for name in (b"old@", b"new@"))
    for message, day in (old, today() - 30), (new, today()):
        store_sent([sent_mail(message, ADA, settings)], Store(settings.model).site_data, day)
    daemon = milter("--outgoing-limit", 2)
    for _ in range(3):
        known = ["old@example.net", "bo@example.org", "root"]
        assert passes(daemon, SPAM, [*known, "new@example.net", "x@example.net", "X+1@example.net"])
    assert not passes(daemon, SPAM, victims(1))


def test_a_newsletter_and_a_forwarded_spam_pass(milter, spamnb, options):
    assert json.loads(spamnb("score", *options, "--json", stdin=SALE).stdout)["score"] >= 5
    daemon = milter()
    assert passes(daemon, SALE, victims(500))
    assert passes(daemon, SPAM.replace(b"Subject:", b"Subject: Fwd:"), ["abuse@example.net"])
    assert passes(daemon, NOTE, victims(500))
    assert daemon.health()[0] == 200


def test_a_newsletter_may_link_to_the_firms_profiles_but_not_to_those_alone(milter):
    daemon, profile = milter(), b"https://www.facebook.com/shop\r\n"
    assert passes(daemon, SALE + profile, victims(500))
    assert not passes(daemon, PITCH + profile, victims(500))


def test_spam_that_only_the_starter_knows_counts_and_teaches_nothing(milter, settings):
    daemon = milter("--spam-score", 14)
    assert passes(daemon, SPAM, victims(60))
    assert passes(daemon, NOTE, ["customer@example.net"])
    assert wait_for(lambda: show_user(ADA, settings).correspondents) == 1
    assert not passes(daemon, SPAM, victims(60, 60))


def test_trust_lets_a_false_alarm_finish_and_erasure_leaves_nothing(
    milter, spamnb, options, settings
):
    daemon = milter()
    assert not passes(daemon, SPAM, victims(500))
    spamnb("user", "unlock", ADA, "--trust", *options)
    wait_for(lambda: passes(daemon, SPAM, victims(500)))
    assert passes(daemon, SPAM, victims(500, 500))
    spamnb("user", "erase", ADA, "--yes", *options)
    assert tallies(settings) == {}


def test_off_only_warns(milter):
    daemon = milter("--outgoing-limit", "off")
    assert passes(daemon, SPAM, victims(101)) and passes(daemon, SPAM, victims(101, 101))
    wait_for(lambda: "is not stopped" in "".join(daemon.health()[1]["warnings"]))
    assert daemon.health()[0] == 200


def test_the_hour_slides():
    tally = Tally().counting("ab", 3, True, 1000).counting("c", 3, True, 2000)
    assert tally.at(999 + HOUR).counting("d", 3, True, 999 + HOUR).passed
    assert not tally.at(1001 + HOUR).counting("de", 3, True, 1001 + HOUR).passed


def test_a_broken_store_stops_no_mail(milter, settings):
    daemon = milter("--outgoing-limit", 2)
    assert passes(daemon, SPAM, victims(1))
    with open(f"{settings.model}.site", "r+b") as file:
        file.write(b"noise" * 1000)
    assert passes(daemon, SPAM, victims(5))
    daemon.wait_for_log("passes uncounted")


def test_outgoing_mail_gets_no_header_and_loses_those_like_ours(milter):
    answer = submit(milter(), b"X-Spam-Flag: YES\r\n" + SPAM, ["bo@example.org"])
    assert answer == [b"m\0\0\0\1X-Spam-Flag\0\0"]


def test_spam_in_the_sent_folder_teaches_no_correspondents(spamnb, options, settings, tmp_path):
    make_maildir(tmp_path / "ada")
    make_maildir(tmp_path / "ada/.Sent", [NOTE, SPAM.replace(b"you@", b"victim@")])
    spamnb("train", *options, "--mailbox", tmp_path / "ada", "--account", ADA)
    assert show_user(ADA, settings).correspondents == 1
