"""Mails the postmaster, once, of each account that went past `outgoing_limit`. Nothing raises."""

import time
from shlex import quote

from spamnb.errors import SpamnbError
from spamnb.policy.tallies import Tally, change_tally
from spamnb.printable import printable
from spamnb.server.config import Config
from spamnb.server.log import log, log_bug
from spamnb.server.outgoing import SECONDS_TO_WAIT
from spamnb.settings import Settings
from spamnb.store.handle import Store
from spamnb.store.kind import waiting_at_most

SECONDS_BETWEEN_NOTICES = 300

_NOTICE = """\
{advice}

{effect}Most likely somebody has stolen the password. Spam can get your server onto blocklists, \
so look for what still waits in the mail queue too. To see what was sent:

    spamnb history --since 1d --from {account}

If the mail was good, such as a newsletter, add --trust to the unlock command. The account can \
then send it for a day without being counted.
"""
_EFFECT = "Until then, all its mail gets a temporary failure, and so stays with its sender. "


def notices_due(config: Config) -> list[str]:
    """The accounts of which the postmaster is to be mailed now."""
    if not config.settings.mail_server or config.judge.site.problem:
        return []
    return [
        name for name, it in config.judge.site.tallies().items() if 0 < it.notice_due <= time.time()
    ]


def send_notice(account: str, settings: Settings) -> None:
    """Of all workers and hosts, the one that puts off the next try sends it. It blocks."""
    from spamnb.sending import tell_postmaster

    def put_off(tally: Tally, now: float) -> Tally:
        is_due = 0 < tally.notice_due <= now
        return tally._replace(notice_due=now + SECONDS_BETWEEN_NOTICES) if is_due else tally

    store = Store(settings.model_location).site_data
    try:
        with waiting_at_most(SECONDS_TO_WAIT):
            before, tally = change_tally(store, account, put_off)
            if before == tally:
                return
            is_stopped = tally.is_stopped(settings.outgoing_limit)
            advice = printable(tally.advice(account, settings.outgoing_limit))
            text = _NOTICE.format(
                account=printable(quote(account)), advice=advice, effect=_EFFECT * is_stopped
            )
            state = "was stopped for sending spam" if is_stopped else "is sending spam"
            tell_postmaster(f"{account} {state}", text, settings)
            change_tally(store, account, lambda it, _: it._replace(notice_due=0.0))
    except SpamnbError as error:
        log(f"error: cannot mail the postmaster: {error}", kind="the postmaster was not mailed")
    except Exception as error:
        log_bug("mailing the postmaster", error)
