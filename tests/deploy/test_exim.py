import shutil
import smtplib

import pytest

from rig.relay import OUR_HEADERS, serving
from spamnb.policy.site_data import Choices
from spamnb.settings import Settings
from spamnb.users import set_choices
from tests.deploy.exim import Exim
from tests.server.trained import FORGERIES, HAM, SPAM, trained_model, values, with_lf


@pytest.fixture
def spamd():
    with serving("--model", trained_model(), scheme="spamd://") as daemon:
        yield daemon


@pytest.fixture
def exim(spamd):
    with Exim(spamd.port) as server:
        yield server


def test_exim_replaces_forged_headers_with_true_ones(exim):
    for message, flag, verdict in [(SPAM, "YES", "spam"), (HAM, "NO", "ham")]:
        queued = exim.send(FORGERIES + message)
        assert with_lf(OUR_HEADERS.sub(b"", queued)) == with_lf(message)
        [score] = values(queued, "X-Spam-Score")
        assert values(queued, "X-Spam-Flag") == [flag]
        assert values(queued, "X-Spam-Status") == [f"{flag.title()}, score={score}"]
        assert values(queued, "X-Spam-Level") == ["*" * min(int(float(score)), 50)]
        assert values(queued, "X-Spam-Verdict")[0].startswith(f"{verdict}; probability=")


def test_only_spamnb_can_say_that_spam_stays_in_the_inbox(exim, tmp_path):
    assert not values(exim.send(b"X-Spam-Tag-Only: all\r\n" + SPAM), "X-Spam-Tag-Only")
    model = str(shutil.copy(trained_model(), tmp_path))
    set_choices("alice@example.net", Choices(tag_only=True), Settings(model=model))
    with serving("--model", model, scheme="spamd://") as daemon, Exim(daemon.port) as other:
        queued = other.send(SPAM)
    assert (values(queued, "X-Spam-Flag"), values(queued, "X-Spam-Tag-Only")) == (["NO"], ["all"])
    assert values(queued, "X-Spam-Status")[0].startswith("Yes")


def test_the_users_own_mail_is_untouched(exim):
    assert with_lf(exim.send(SPAM, source="127.0.0.1")) == with_lf(SPAM)


def test_senders_try_later_while_spamnb_is_down(exim, spamd):
    spamd.process.terminate()
    spamd.process.wait()
    with pytest.raises(smtplib.SMTPDataError, match="451"):
        exim.send(HAM)
