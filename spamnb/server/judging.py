"""What every listener does with a whole message: has it judged, and records what became of it.

Nothing here fails: a message that cannot be scored is judged `unscored`, and the log says why.
"""

import json
import time
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import lru_cache
from typing import NamedTuple

from spamnb.errors import InputError
from spamnb.filter import open_lists, open_verifier
from spamnb.mail.edits import Edits
from spamnb.mail.envelope import Envelope
from spamnb.policy.correspondents import is_spammy
from spamnb.policy.decide import Decided
from spamnb.policy.headers import edits_for, should_reject
from spamnb.policy.result import Result, Verdict, format_score
from spamnb.scoring.evidence import Evidence
from spamnb.server.arrival import Arrival
from spamnb.server.counters import SCORING_BUCKETS, Gauge, Outcome, Total
from spamnb.server.log import log, message_id, word
from spamnb.server.outgoing import Sending
from spamnb.server.replies import Reply
from spamnb.server.session import ClientSession, MailService

MAX_LOGGED_REPLY = 500
# A DNS list is tested this much before a message would have to wait for that.
LIST_TEST_AHEAD_SECONDS = 10

_verifier_for = lru_cache(maxsize=1)(open_verifier)
_lists_for = lru_cache(maxsize=1)(open_lists)


class Judgement(NamedTuple):
    """What is to become of one copy of a message."""

    evidence: Evidence
    result: Result
    edits: Edits
    reject: bool
    places: Sequence[int]
    """Which of the envelope's recipients it is for."""
    began: float
    arrival: Arrival | None = None
    decided: Decided | None = None
    sending: Sending = Sending()


async def judge(session: ClientSession, message: bytes, *, explain: bool = False) -> Judgement:
    """For one copy to all recipients, which gets the most lenient of their decisions."""
    [judgement] = await judge_copies(session, message, apart=False, explain=explain)
    return judgement


async def judge_arrival(session: ClientSession, message: bytes, queue_id: bytes) -> Judgement:
    """The milter's. A user's mail is counted, and under `per_mailbox` a stranger's gets a note."""
    judgement, service, envelope = await judge(session, message), session.service, session.envelope
    if envelope.user:
        evidence, config = judgement.evidence, service.config
        sending = await service.outgoing.count(message, evidence, envelope, config, session.offload)
        return judgement._replace(sending=sending)
    if not _is_judged_again(session, judgement.reject):
        return judgement
    arrival = Arrival.of(message, envelope, queue_id)
    return judgement._replace(edits=arrival.noted_in(judgement.edits), arrival=arrival)


def _is_judged_again(session: ClientSession, reject: bool) -> bool:
    is_first = session.settings.per_mailbox and session.protocol == "milter"
    return is_first and not (reject or session.envelope.user)


async def judge_copies(
    session: ClientSession,
    message: bytes,
    *,
    apart: bool,
    explain: bool = False,
    arrival: Arrival | None = None,
) -> list[Judgement]:
    """With `apart`, there is a copy for each group of equal decisions. It stops the clock."""
    session.stop_clock()
    config, counters, began = session.service.config, session.service.counters, time.monotonic()
    copies, seconds = await config.judge.judge_copies(
        message,
        session.envelope,
        session.offload,
        apart=apart,
        explain=explain,
        dns=arrival.dns if arrival else None,
    )
    counters.add(Total.SCORING_SECONDS, seconds)
    counters.add(SCORING_BUCKETS[bisect_left(SCORING_BUCKETS, seconds)])
    if copies and (evidence := copies[0].evidence).trace:
        fault = f"{evidence.fault}: {evidence.trace}"
        log(f"error: cannot score {word(message_id(message))}: {fault}", kind=evidence.fault)
    judgements = []
    for result, evidence, (verified, listings), places, decided in copies:
        edits = edits_for(result, config.settings).with_results(verified).with_listings(listings)
        if session.envelope.user:
            # Nothing of ours goes out, nor anything that would pass for ours with a colleague.
            edits = replace(edits, add=(), subject_tag=None)
        # Once it has arrived, a refusal would send a bounce to a forged address.
        reject = not arrival and should_reject(result, config.settings)
        if not _is_judged_again(session, reject):
            counters.add(result.verdict)
        judgement = Judgement(evidence, result, edits, reject, places, began, arrival, decided)
        judgements.append(judgement)
    return judgements


async def resolver_problem(service: MailService, fresh_seconds: float) -> str | None:
    """Why `verify` does not work. The resolver is probed unless mail has lately shown its state."""
    try:
        verifier = _verifier_for(service.config.settings)
        problem = await verifier.probe(fresh_seconds) if verifier else None
    except InputError as error:
        problem = str(error)
    service.counters.set(Gauge.RESOLVER_FAILING, problem is not None)
    return problem


async def failing_lists(service: MailService) -> list[str]:
    """Why each DNS list that fails is not used."""
    try:
        lists = _lists_for(service.config.settings)
    except InputError as error:
        return [str(error)]
    return list((await lists.problems(LIST_TEST_AHEAD_SECONDS)).values()) if lists else []


def record(
    session: ClientSession,
    message: bytes,
    judgement: Judgement | None,
    outcome: Outcome,
    reply: str,
    queue_id: bytes = b"",
    answers: Sequence[Reply] = (),
) -> None:
    """Note what the client was told. `judgement` is None for a message that was not scored.

    `answers` has a reply for each recipient, since an LMTP server may take it for only some.
    """
    session.service.counters.add(outcome)
    _log_message(session, message, judgement, outcome, reply)
    if not judgement:
        return
    evidence, envelope = judgement.evidence, session.envelope
    envelope = _to_only(envelope, [envelope.recipients[at] for at in judgement.places])
    is_sent = envelope.user and outcome is Outcome.ACCEPTED
    if is_sent and not (judgement.sending.is_spam or is_spammy(evidence, session.settings)):
        session.service.config.judge.note_sent(evidence, envelope)
    # This is how `spamnb doctor` tries a listener, and nobody's mail.
    is_trial = (
        session.protocol in ("milter", "spamd") and evidence.gtube and not envelope.recipients
    )
    if (recorder := session.service.recorder) and not is_trial:
        # By these, the entry from its arrival gives way to those of its mailboxes.
        arrival = judgement.arrival
        queued = arrival.queue_id if arrival else queue_id.decode(errors="replace")
        for (fate, text), names in _fates(envelope, outcome, reply, answers).items():
            recorder.record(
                message,
                evidence,
                _to_only(envelope, names),
                judgement.result,
                via=session.protocol,
                outcome=str(fate),
                queue_id=queued,
                reply=text,
                arrived=arrival.time if arrival else 0,
                decided=judgement.decided,
            )


def _to_only(envelope: Envelope, recipients: Sequence[str]) -> Envelope:
    """`recipients` are some of the envelope's, in its order."""
    is_all = len(recipients) == len(envelope.recipients)
    return envelope if is_all else envelope._replace(recipients=tuple(recipients))


def _fates(
    envelope: Envelope, outcome: Outcome, reply: str, answers: Sequence[Reply]
) -> Mapping[tuple[Outcome, str], Sequence[str]]:
    """The recipients, by what became of their copy."""
    if not 1 < len(answers) == len(envelope.recipients) or all(each.ok for each in answers):
        return {(outcome, reply): envelope.recipients}
    fates = defaultdict(list)
    for name, answer in zip(envelope.recipients, answers, strict=True):
        fates[answer.outcome, reply if answer.ok else str(answer)].append(name)
    return fates


def _log_message(
    session: ClientSession,
    message: bytes,
    judgement: Judgement | None,
    outcome: Outcome,
    reply: str,
) -> None:
    result = judgement.result if judgement else None
    seconds = time.monotonic() - judgement.began if judgement else 0
    envelope, head = session.envelope, judgement and judgement.evidence.head
    score = format_score(result.score) if result and result.score is not None else "-"
    line = (
        f"id={word(message_id(message, head))} via={session.protocol} client={session.peer} "
        f"origin={word((envelope.client or '').encode())} size={len(message) if result else '-'} "
        f"verdict={result.verdict if result else '-'} score={score} "
        f"model={(result and result.model) or '-'} time={seconds * 1000:.1f}ms "
        f"outcome={outcome} reply={json.dumps(reply[:MAX_LOGGED_REPLY])}"
    )
    if envelope.user:
        line += f" user={word(envelope.user.encode())}"
    if result and result.verdict is Verdict.UNSCORED:
        line += f" reason={json.dumps(result.reason)}"
    log(line)
