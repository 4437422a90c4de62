"""What training learns of a person's addresses, and of spam that is only marked for them."""

from dataclasses import replace

from spamnb.filter import Judge
from spamnb.history.recorder import Recorder
from spamnb.history.search import History, Query
from spamnb.mail.envelope import Envelope
from spamnb.users import show_user
from tests.mailboxes.stored import with_headers
from tests.policy.test_directory import FORGED, INFO, hop
from tests.policy.test_judge import sent
from tests.training.site import HAM, OTHER_HAM, SPAM

ALICE = "alice@firm.example"
MARKED = (
    "X-Spam-Flag: NO",
    "X-Spam-Status: Yes, score=9.0 required=5.0",
    "X-Spam-Verdict: spam; probability=0.9999; model=trained; filing=tag-only",
    "X-Spam-Tag-Only: all",
)


def history_of(site, recipient, *expanded, user=ALICE):
    """The addresses in the entries that a user sees, after one more for this recipient."""
    judge, envelope = Judge(site.settings), Envelope(recipients=(recipient,), expanded=expanded)
    [(result, evidence, *_)] = judge.judge_all([HAM], envelope)
    recorder = Recorder(site.settings, judge, print)
    recorder.record(HAM, evidence, envelope, result, via="milter", outcome="accepted")
    assert recorder.close(30)
    return [entry.addresses for entry in History(site.settings, user).search(Query())]


def test_deliveries_show_an_alias_whose_mail_is_then_in_her_history(site):
    site.settings = replace(site.settings, domain=("firm.example",), history_days=1)
    site.put("new/1", with_headers(HAM, f"Delivered-To: {ALICE}", hop(), *FORGED))
    site.put("cur/2:2,S", with_headers(OTHER_HAM, hop(ending=" for <me@gmail.example>")))
    site.put(".Sent/cur/3:2,S", sent().replace(b"ada@", b"sales@"))
    site.train()
    aliases = show_user(ALICE, site.settings).aliases
    assert aliases == {INFO: "delivered", "sales@firm.example": "written"}
    assert history_of(site, "sales@firm.example") == []
    assert history_of(site, "chief@firm.example") == []
    assert history_of(site, INFO) == [[INFO]]


def test_mail_to_an_expanded_alias_is_found_under_it_but_not_under_a_colleague(site):
    site.settings = replace(site.settings, domain=("firm.example",), history_days=1)
    site.train()
    bo = "bo@firm.example"
    assert history_of(site, bo, (bo, INFO), user=INFO) == [[bo]]
    assert history_of(site, bo, (bo, ALICE)) == []


def test_marked_spam_that_pop3_has_read_is_no_good_mail_and_no_rescue(site):
    site.train()
    site.put(".Junk/new/0", with_headers(OTHER_HAM, "X-Spam-Flag: YES"))
    site.put("cur/1:2,S", with_headers(SPAM, *MARKED))
    assert not any(each.startswith("ham") for each in site.taught())
