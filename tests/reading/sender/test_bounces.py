"""Which mail no person wrote, and which of that is excused the habits of a bounce."""

import pytest

from spamnb.reading.read import read
from spamnb.settings import Settings

BO = "From: bo@firm.example"


@pytest.mark.parametrize(
    ("fields", "automatic", "bounce"),
    [
        (["From: postmaster@firm.example"], True, True),
        (["From: Mail System <Postmaster@firm.example>"], True, True),
        (["From: Postmaster <mail@firm.example>", "Return-Path: <>"], True, True),
        (["From: MAILER-DAEMON@firm.example"], True, True),
        ([BO, "Content-Type: multipart/report; report-type=delivery-status"], True, True),
        (["From: Cron Daemon <root@firm.example>", "Subject: Cron <root@nas> df"], False, True),
        (["From: Cron Daemon <root@firm.example>", "Subject: A prize"], False, False),
        (["From: postmaster@firm.example", "Return-Path: <a@bulk.example>"], True, False),
        (["From: postmaster@firm.example", "Content-Type: text/html"], True, False),
        (["From: Postmaster <mail@firm.example>"], False, False),
        (["From: notpostmaster@firm.example"], False, False),
        ([BO, "Return-Path: <>"], True, False),
        ([BO, "Auto-Submitted: auto-replied"], True, False),
        ([BO, "Auto-Submitted: No"], False, False),
    ],
)
def test_what_is_automatic_and_what_is_a_bounce(fields, automatic, bounce):
    message = "\r\n".join([*fields, "", "Your message to cy@b.example was not delivered."]).encode()
    reading = read(message, Settings())
    assert (reading.sender.automatic, "bounce" in reading.facts) == (automatic, bounce)
