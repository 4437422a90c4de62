"""Holds a worker's signed-in users to `outgoing_limit`.

Only spam to strangers waits for the store, in a thread, and it passes if the store fails.
"""

import asyncio
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import NamedTuple

from spamnb.errors import SpamnbError
from spamnb.filter import Offload
from spamnb.mail.addresses import person
from spamnb.mail.envelope import Envelope
from spamnb.offload import OffloadError
from spamnb.policy.correspondents import is_spammy
from spamnb.policy.outgoing import counts_as_spam, strangers_among
from spamnb.policy.site_data import spellings
from spamnb.policy.tallies import Tally, change_tally
from spamnb.printable import printable
from spamnb.scoring.evidence import Evidence
from spamnb.scoring.starter import load_starter
from spamnb.server.config import Config
from spamnb.server.log import log
from spamnb.settings import Settings
from spamnb.store.handle import Store
from spamnb.store.kind import waiting_at_most

SECONDS_TO_WAIT = 5


class Sending(NamedTuple):
    """What a signed-in user's message turned out to be."""

    is_spam: bool = False
    is_stopped: bool = False


class OutgoingLimit:
    def __init__(self) -> None:
        # One thread, so that a worker's messages do not compete for the store.
        self._thread = ThreadPoolExecutor(1, "outgoing")

    async def count(
        self,
        message: bytes,
        evidence: Evidence,
        envelope: Envelope,
        config: Config,
        offload: Offload,
    ) -> Sending:
        """It never raises."""
        settings, judge, loop = config.settings, config.judge, asyncio.get_running_loop()
        account = person(envelope.user or "", settings.domain)
        if judge.site.tallies().get(account, Tally()).is_stopped(settings.outgoing_limit):
            return Sending(is_stopped=True)
        if not account or evidence.fault:
            return Sending()
        names, sent = spellings(account, settings.domain), judge.site.profile(account).sent
        memory = judge.scorer.model.memory
        strangers = strangers_among(envelope.recipients, names, sent, memory, settings.domain)
        if not strangers:
            return Sending()
        await asyncio.to_thread(load_starter)
        try:
            counts = partial(counts_as_spam, message, evidence, envelope, settings)
            is_spam = await offload(counts, len(message))
        except OffloadError:
            is_spam = is_spammy(evidence, settings)
        if not is_spam:
            return Sending()
        # A write to site data that is gone would make it anew, and so end the last good copy.
        problem = judge.site.problem
        if not problem:
            try:
                async with asyncio.timeout(2 * SECONDS_TO_WAIT):
                    count = partial(_count, account, strangers, settings)
                    before, after = await loop.run_in_executor(self._thread, count)
            except (SpamnbError, TimeoutError) as error:
                problem = str(error) or "the site data is too slow"
            else:
                if after.passed != before.passed:
                    log(f"warning: {printable(after.advice(account, settings.outgoing_limit))}")
                return Sending(True, after.is_stopped(settings.outgoing_limit))
        log(f"error: outgoing spam passes uncounted: {problem}", kind="outgoing spam is uncounted")
        return Sending(is_spam=True)


def _count(account: str, strangers: set[str], settings: Settings) -> tuple[Tally, Tally]:
    stops = bool(settings.outgoing_limit)
    limit = settings.outgoing_limit or Settings.outgoing_limit
    with waiting_at_most(SECONDS_TO_WAIT):
        store = Store(settings.model_location).site_data
        return change_tally(
            store, account, lambda it, now: it.counting(strangers, limit, stops, now)
        )
