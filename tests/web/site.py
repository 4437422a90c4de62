"""A small site with mail for two users, and a visitor without a browser."""

import html
import re
import time
from dataclasses import replace

from rig.support import make_message
from spamnb.history.search import History, Query
from spamnb.policy.rulebook import Rulebook
from spamnb.web.access import Access, name_of
from spamnb.web.location import locate
from tests.history.mail import ANN, BO, record, train

POSTMASTER = None
HOSTILE = "\"'><img src=x onerror=alert(1)><script>alert(2)</script>{{7*7}}"
PAGES = ["/", "/history", "/unsure", "/rules", "/check"]
POSTMASTERS_PAGES = ["/users", f"/user?address={ANN}", f"/user/erase?address={ANN}", "/held"]


def mail(label, number, subject, author="sam@shop.example"):
    rest = make_message(label, number).partition(b"Date:")
    return f"From: {author}\r\nSubject: {subject}\r\n".encode() + rest[1] + rest[2]


def fill(settings):
    train(settings)
    record(
        settings,
        (mail("ham", 100, "Minutes"), ANN),
        (mail("spam", 100, "Prize", "prizes@lucky.example"), ANN),
        (mail("ham", 101, "Secret plan", "secret@rival.example"), BO),
        (mail("ham", 102, "To both"), ANN, BO),
        (mail("spam", 101, f"{HOSTILE}\u202e{'W' * 200}", f"{HOSTILE} <x@evil.example>"), ANN),
    )
    doubtful = [(mail("ham", 110 + at, f"Doubt {at}"), ANN) for at in (3, 2, 1)]
    doubtful.append((mail("ham", 120, "Secret doubt"), BO))
    record(replace(settings, unsure_score=-100, spam_score=100), *doubtful)


def address_of(settings, subject):
    return f"/messages/{next(History(settings).search(Query(subject=subject))).number}"


def taught(settings):
    """Who taught what, by subject."""
    history = History(settings)
    found = history.with_labels(history.search(Query()))
    return {entry.subject: labels for entry, labels in found if labels}


def rules(settings):
    return sorted(map(tuple, Rulebook(settings).entries(None)))


def link(settings, user, seconds=600):
    token = Access(settings).link_token(name_of(user, settings), time.time() + seconds)
    return locate(settings).link(token)


class Visit:
    """Flask's client, after it has opened a link."""

    def __init__(self, app, link):
        self.client = app.test_client()
        self.get = self.client.get
        self.get(link[link.index("/sign-in") :])
        found = re.search(r'name="csrf" value="(\w+)"', self.get("/check").text)
        self.csrf = found and found[1]

    @property
    def is_signed_in(self):
        return self.get("/check").status_code == 200

    def text(self, path):
        answer = self.get(path)
        assert answer.status_code == 200, answer.text
        return words_of(answer)

    def post(self, path, headers=None, **fields):
        data = {"csrf": self.csrf} | fields
        return self.client.post(path, data=data, headers=headers, follow_redirects=True)


def words_of(answer):
    return " ".join(html.unescape(re.sub("<[^>]*>", "", answer.text)).split())
