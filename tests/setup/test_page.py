"""Corrections as people make them: in a browser, on the Postfix and Dovecot that `setup` made."""

import email
import email.policy
import re

import pytest
from playwright.sync_api import expect

from rig.dns_server import DnsServer
from rig.page import PHONE, chromium
from rig.support import wait_for
from tests.deploy.postfix import DOMAIN
from tests.setup.host import RELEASES
from tests.setup.office import OUTSIDER, Office, fresh, identifier_of
from tests.web.browsing import click, notice

URL = "http://127.0.0.1:9626"
RECORDS = {"club.example": "v=spf1 ip4:192.0.2.1 -all", "_dmarc.club.example": "v=DMARC1; p=reject"}


class Firm(Office):
    def _start_resolver(self):
        with self.network():
            self.dns = self._resolver.enter_context(DnsServer(RECORDS, port=53))

    def count(self, user, folder, query="all"):
        found = self.run(f"doveadm search -u {user}@{DOMAIN} mailbox {folder} {query}")
        return len(found.splitlines())

    def wait_until_in(self, folder, message, *users):
        """Unread, and nowhere else. Dovecot is asked, since a file may be moving."""
        query, other = f"header Message-ID {identifier_of(message)}", {"INBOX", "Junk"} - {folder}
        for user in users:
            wait_for(lambda user=user: self.count(user, folder, f"unseen {query}") == 1, 60)
            wait_for(lambda user=user: not self.count(user, *other, query), 60)

    def receive(self, message, to, sender="sender@example.org"):
        with self.smtp(OUTSIDER) as smtp:
            smtp.sendmail(sender, f"{to}@{DOMAIN}", message)
        self.settle()
        wait_for(lambda: "lmtp" in self.run(f"spamnb history --id {identifier_of(message)}", None))
        return message


@pytest.fixture(scope="module")
def firm(wheel):
    with Firm(RELEASES[0], wheel) as firm:
        firm.set_up()
        firm.append("/etc/spamnb/spamnb.toml", f'web_url = "{URL}"\n')
        firm.wait_for_port(9626)
        yield firm


@pytest.fixture(scope="module")
def browser(firm):
    with firm.network(), chromium() as started:
        yield started


@pytest.fixture
def page(browser):
    with browser.new_context(base_url=URL, viewport=PHONE) as context:
        yield context.new_page()


def sign_in(firm, page, user=None):
    printed = firm.run("spamnb web link" + (f" --user {user}@{DOMAIN}" if user else ""))
    page.goto(re.search(r"http\S+", printed)[0])


def open_message(page, message):
    page.goto(f"/history?id={identifier_of(message)}")
    with page.expect_navigation():
        page.locator("tbody a").first.click()


def test_a_release_on_the_page_moves_her_copy_alone_and_undo_moves_it_back(firm, page):
    message = firm.receive(fresh("spam"), "info")
    sign_in(firm, page, "alice")
    open_message(page, message)
    click(page, "This is not spam")
    firm.wait_until_in("INBOX", message, "alice")
    firm.wait_until_in("Junk", message, "bob")
    click(page, "Undo")
    firm.wait_until_in("Junk", message, "alice")
    wait_for(lambda: page.reload() and "It was moved back to Junk" in page.inner_text("main"))


def test_a_digests_link_releases_only_at_the_button(firm, page):
    message = firm.receive(fresh("spam"), "hugo")
    firm.run(f"spamnb digest --user hugo@{DOMAIN}")
    firm.settle()
    [letter] = firm.fetch_by_pop3("hugo")
    html = email.message_from_bytes(letter, policy=email.policy.default).get_body(["html"])
    page.set_content(html.get_content())
    page.get_by_role("link", name="Release it").click()
    expect(page.get_by_role("heading")).to_have_text("Is this good mail?", timeout=30_000)
    assert "Moves:" not in firm.run(f"spamnb history --id {identifier_of(message)}")
    click(page, "Not spam: move it to my inbox")
    firm.wait_until_in("INBOX", message, "hugo")
    assert page.goto("/history").status == 403


def test_a_release_for_an_alias_reaches_each_of_its_readers(firm):
    # A rule of hers gives Mary's copy an entry of its own.
    firm.change(f"spamnb rule block pest@example.org --user mary@{DOMAIN}")
    message = firm.receive(fresh("spam", "pest@example.org"), "desk")
    firm.wait_until_in("Junk", message, "mary", "nils")
    wait_for(lambda: [each["via"] for each in firm.history(message)] == ["lmtp", "lmtp"])
    said = firm.run(f"spamnb release {identifier_of(message)} --user desk@{DOMAIN}")
    assert re.search(r"For (mary|nils)@\S+, (mary|nils)@\S+: It was moved to the inbox", said)
    firm.wait_until_in("INBOX", message, "mary", "nils")
    assert f"desk@{DOMAIN}" not in firm.run("spamnb lessons list")


def test_always_allow_promises_nothing_for_mail_that_fails_authentication(firm, page):
    sender = "news@club.example"
    first = firm.receive(fresh("ham", sender), "ines", sender)
    assert b"dmarc=fail" in firm.delivered(first, "ines")[1]
    sign_in(firm, page, "ines")
    open_message(page, first)
    click(page, "Always allow")
    assert "could not prove its sender" in notice(page)
    assert "will not be flagged" not in notice(page)
    firm.let_refresh()
    second = firm.receive(fresh("ham", sender), "ines", sender)
    firm.wait_until_in("Junk", second, "ines")
    assert "allow" in str(firm.history(second)[0]["reasons"])


def test_an_inbox_dragged_into_junk_is_held_and_discarded(firm, page):
    assert firm.count("carol", "INBOX") == 40
    firm.move("carol", "INBOX", "Junk")
    sign_in(firm, page)
    wait_for(lambda: page.goto("/held") and "40 messages" in page.inner_text("main"), 180)
    assert "held" in firm.run("spamnb report").partition("Needs a look")[2]
    assert firm.folders(firm.receive(fresh("ham"), "olga"), "olga") == ["INBOX"]
    click(page, "It was a slip: discard them")
    assert "40 lessons" in notice(page)
    expect(page.locator("main")).to_contain_text("Nothing is held")
    assert "Held lessons: 0" in firm.run("spamnb report")
    assert firm.folders(firm.receive(fresh("ham"), "olga"), "olga") == ["INBOX"]
