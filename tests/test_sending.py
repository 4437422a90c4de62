from dataclasses import replace
from email import message_from_bytes, policy

import pytest

from rig.relay import NextHop
from rig.support import free_port, make_maildir, make_message
from spamnb import sending
from spamnb.errors import InputError, TemporaryError
from spamnb.filter import Judge
from spamnb.learning.learner import Changes, Learner
from spamnb.mail.envelope import Envelope
from spamnb.policy.own_mail import OwnMail
from spamnb.scoring.scorer import GTUBE
from spamnb.sending import compose, send, tell_postmaster
from spamnb.settings import Settings
from spamnb.store.handle import Store

ADA = "ada@example.org"


@pytest.fixture
def server(monkeypatch):
    monkeypatch.setattr(sending, "SECONDS_FOR_A_NEW_KEY", 0)
    hop = NextHop()
    hop.script[b"data"] = b"354 go\r\n"
    yield hop
    hop.stop()


@pytest.fixture
def settings(server, tmp_path):
    model = str(tmp_path / "model.db")
    return Settings(model=model, domain=("example.org",), mail_server=f"127.0.0.1:{server.port}")


@pytest.fixture
def sent(server, settings):
    text = "Grüße\n.\nFrom here on, claim your prize\n" + "long " * 300
    send(compose(ADA, "Für dich\r\nBcc: eve@example.net", text, settings, "<p>Hi"), ADA, settings)
    return server.messages[0]


def test_the_mail_arrives_as_written_and_asks_for_no_answer(server, sent):
    message = message_from_bytes(sent, policy=policy.default)
    assert sent.isascii()
    assert message["Bcc"] is None
    assert message["Subject"].startswith("Für dich")
    assert message["Auto-Submitted"] == "auto-generated"
    assert message.get_body(["plain"]).get_content().startswith("Grüße\r\n.\r\nFrom here")
    assert server.commands[1].lower().startswith(b"mail from:<>")


def test_the_mark_lasts_through_delivery(sent, settings):
    assert b"Received: by mx\nX-Spam-Flag: NO\n" + sent.replace(b"\r\n", b"\n") in OwnMail(settings)


def test_the_mark_is_of_no_use_on_other_mail_or_at_another_site(sent, settings, tmp_path):
    for other in (
        sent + b"Buy now\r\n",
        sent.replace(b"prize", b"pills"),
        b"Subject: Buy now\r\n" + sent,
        b"Reply-To: eve@example.net\r\n" + sent,
    ):
        assert other not in OwnMail(settings)
    assert sent not in OwnMail(replace(settings, model=str(tmp_path / "other.db")))


def test_it_is_never_learned_but_an_imitation_is(sent, settings, spamnb, tmp_path):
    make_maildir(tmp_path / "spam", [sent, sent + b"Buy now\r\n", make_message("spam", 1)])
    spamnb("train", "--model", settings.model, "--spam", tmp_path / "spam")
    with Store(settings.model).model.reading() as view:
        assert len(list(view.lessons())) == 2


def test_a_domain_without_a_postmaster_falls_back_on_the_servers_own(server, settings):
    server.script[b"rcpt TO:<postmaster@"] = b"550 5.1.1 unknown\r\n"
    tell_postmaster("Look", "here", settings)
    assert b"rcpt TO:<postmaster>" in server.commands
    assert len(server.messages) == 1


def test_failures_say_whether_to_try_again(server, settings):
    message = compose(ADA, "Look", "here", settings)
    for reply, error in (b"450 busy\r\n", TemporaryError), (b"550 unknown\r\n", InputError):
        server.script[b"rcpt"] = reply
        with pytest.raises(error, match=reply.decode().strip()):
            send(message, ADA, settings)
    with pytest.raises(TemporaryError, match="refused"):
        send(message, ADA, replace(settings, mail_server=f"127.0.0.1:{free_port()}"))
    with pytest.raises(InputError, match="set mail_server"):
        send(message, ADA, replace(settings, mail_server=None))


def test_it_is_never_junked_but_an_imitation_is(server, settings):
    Learner(settings, create=True).apply(Changes())
    send(compose(ADA, "Junked", GTUBE.upper().decode(), settings), ADA, settings)
    [sent], judge = server.messages, Judge(settings)
    envelope = Envelope("", (ADA,), "192.0.2.1")
    result = judge.judge(sent, envelope)
    assert (result.verdict, result.reasons[-1].name) == ("ham", "own-mail")
    assert judge.judge(sent + b"Buy now\r\n", envelope).verdict == "spam"
