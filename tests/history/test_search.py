import time
from dataclasses import replace
from pathlib import Path

import pytest

from rig.support import make_message
from spamnb.errors import InputError
from spamnb.history.entry import SHARED_COPY, from_stored
from spamnb.history.search import History, Query
from spamnb.history.wording import verdict_in_words
from spamnb.learning.lessons import make_lesson
from spamnb.policy.rulebook import Rulebook
from spamnb.policy.rulebook import RuleEntry as Rule
from spamnb.store.handle import Store
from spamnb.users import set_aliases
from tests.history.mail import ANN, BO, record
from tests.store.ledgers import contents

HAM, SPAM = make_message("ham", 100), make_message("spam", 100)


def message(author, subject, message_id="x@example.org"):
    head = f"From: {author}\r\nSubject: {subject}\r\nMessage-ID: <{message_id}>\r\n\r\n"
    return head.encode() + HAM.partition(b"\r\n\r\n")[2]


def lessons_of(settings, account):
    return [each for each in contents(Store(settings.model).model)[0] if each.account == account]


def test_searches_ignore_case_and_take_no_text_for_a_pattern(settings):
    record(
        settings,
        (message("Zoë Straße <zoe@bücher.example>", "100% ÖKO_strom", "a1@x"), "Ann+a@Example.NET"),
        (message("bank@example.org", "1000 ökoxstrom", "a1@xy"), "joann@example.net", BO),
        reply="250 queued as Q7",
    )

    def found(user=None, **query):
        return [each.message_id for each in History(settings, user).search(Query(**query))]

    assert found() == found(id="q7") == found(sender="BOUNCES@lists") == ["a1@xy", "a1@x"]
    assert found("ANN") == found(ANN, subject="öko") == found(id=" <A1@x>") == ["a1@x"]
    for text in ("ZOË STRASSE", "zoe\u0308", "zoe@Bücher.example", "xn--bcher"):
        assert found(sender=text) == ["a1@x"]
    assert found(subject="0%") == found(subject="o_s") == ["a1@x"]
    assert found(id="a1") == found(subject="*") == found(BO, sender="zoe") == found("") == []
    assert found(since=time.time()) == found(verdict="spam") == found(subject="' OR 1 --") == []


def test_pages_follow_each_other_without_a_gap(settings):
    entries = record(settings, *[(HAM, ANN)] * 6)
    history, pages = History(settings), [History(settings).page(Query(), 3)]
    pages.append(history.page(Query(before=pages[0].next), 3))
    assert [entry for page in pages for entry, _ in page.entries] == entries
    assert pages[1].next is None
    assert history.entry(entries[2].number) == entries[2]
    assert [history.entry(each) for each in (entries[2].number + 1, -1, 1 << 70)] == [None] * 3


def test_a_user_sees_nothing_of_the_other_recipients_or_their_rules(settings):
    Rulebook(settings).add([Rule("allow", "example.org", BO)])
    shared, private = record(settings, (HAM, BO), (SPAM, ANN, BO))
    assert shared.decision.verdict == "ham"
    [seen] = History(settings, ANN).search(Query())
    assert seen.recipients == ((ANN, ANN, None, ""),)
    assert (seen.decision.verdict, seen.decision.reason) == ("ham", SHARED_COPY)
    assert "allow" not in repr(seen) and BO not in repr(seen)
    assert "allow" in repr(History(settings, BO).entry(shared.number))
    assert History(settings, ANN).entry(private.number) is None
    for act in (lambda each: each.teach(private.number, "spam"), lambda each: each.erase(BO)):
        with pytest.raises(InputError):
            act(History(settings, ANN))


def test_an_entry_teaches_what_its_message_would_and_that_can_be_undone(settings):
    [entry] = record(settings, (HAM, ANN, BO))
    history = History(settings, "ann")

    def labels(user):
        return History(settings, user).page(Query()).entries[0][1]

    history.teach(entry.number, "ham")
    [lesson] = lessons_of(settings, ANN)
    direct = make_lesson(HAM, "ham", ANN, settings)
    assert lesson == direct._replace(time=lesson.time, received=entry.time)
    history.teach(entry.number, "spam")
    assert (labels(ANN), labels(None), labels(BO)) == ({ANN: "spam"}, {ANN: "spam"}, {})
    history.undo(entry.number)
    assert labels(ANN) == {ANN: "ham"}
    History(settings).teach(entry.number, "spam")
    History(settings).undo(entry.number)
    assert labels(None) == {ANN: "ham"}


def test_the_unsure_queue_holds_what_is_still_to_be_taught(settings):
    doubting = replace(settings, unsure_score=-1000.0)
    entries = record(doubting, *[(make_message("ham", 100 + each), ANN) for each in range(3)])
    history = History(settings, ANN)
    history.teach(entries[1].number, "ham")
    assert history.unsure() == ([(entries[0], {}), (entries[2], {})], None)


def test_erasing_a_sender_leaves_colleagues_her_mail_but_not_whom_else_she_wrote_to(settings):
    far = "far@example.com"
    record(settings, (message(ANN, "in"), BO), (message(ANN, "both"), BO, far))
    record(settings, (message(ANN, "out"), far))
    assert History(settings).count_erasable(ANN) == History(settings).erase(ANN) == 2
    left = {each.subject: each.addresses for each in History(settings).search(Query())}
    assert left == {"in": [BO], "both": [BO]}


def test_erasing_a_person_takes_an_alias_that_only_she_reads(settings):
    own, shared = "a.n@example.net", "info@example.net"
    set_aliases(ANN, {own: True, shared: True}, settings)
    set_aliases(BO, {shared: True}, settings)
    record(settings, (HAM, own), (SPAM, shared))
    assert History(settings).erase(ANN) == 2
    [left] = History(settings).search(Query())
    assert [each.person for each in left.recipients] == [shared, BO]


def test_an_entry_of_an_older_release_opens():
    old = b'[["ham",1.0,[["words",1.0]],null],[["a@b","a@b",["spam",9,[],null]]],"id",[]]'
    entry = from_stored(1, old)
    assert verdict_in_words(entry.decision) == "Its score of 1.0 is low, so it was not flagged."
    assert entry.recipients[0].own.rule is None


def test_erasing_a_person_leaves_others_their_mail(settings):
    record(settings, (HAM, ANN), (SPAM, "Ann+x@example.net", BO), (HAM, BO))
    assert History(settings).erase("ann") == 2
    left = list(History(settings).search(Query()))
    assert [each.recipients for each in left] == [((BO, BO, None, ""),)] * 2
    assert list(History(settings, BO).search(Query())) == left
    History(settings).teach(left[1].number, "spam")
    if "://" not in settings.model:
        stored = b"".join(map(Path.read_bytes, Path(settings.model).parent.iterdir())).lower()
        assert b"ann@" not in stored and b"ann+" not in stored and BO.encode() in stored


def test_a_name_in_a_comment_is_shown_without_its_brackets(settings):
    message = b"From: tim@example.org (Tim Peters)\r\nSubject: Sets\r\n\r\nHello\r\n"
    assert record(settings, (message, ANN))[0].author_name == "Tim Peters"
