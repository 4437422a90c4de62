"""The spamd listener, for spamc, Exim and SpamAssassin's other clients: one request a connection.

It refuses no mail as spam. The client gets the score, and decides.
"""

import asyncio
import io
from contextlib import suppress
from functools import partial
from os import EX_DATAERR, EX_NOPERM, EX_TEMPFAIL

from spamnb.offload import OffloadError
from spamnb.policy.headers import format_required
from spamnb.policy.result import Result, Verdict, format_score
from spamnb.server.counters import Limit, Outcome
from spamnb.server.judging import Judgement, judge, record
from spamnb.server.session import ClientSession
from spamnb.server.spamd import wire
from spamnb.server.spamd.tell import tell
from spamnb.server.spamd.wire import Piece, Refusal, Request, Verb
from spamnb.server.streams import LINGER_SECONDS, Listen, stream_listener

CHUNK = 64 << 10
MAX_CLUE_LENGTH = 60

_EDITING = (Verb.PROCESS, Verb.HEADERS)
_OVER_LIMIT = {
    Limit.ACCESS: ("this address is not in allow_from", EX_NOPERM),
    Limit.SESSIONS: ("too many clients at once", EX_TEMPFAIL),
    Limit.SIZE: ("the message is over max_size", EX_DATAERR),
    Limit.HEADER: ("the message's header is too large", EX_DATAERR),
    Limit.IN_FLIGHT: ("too much mail at once", EX_TEMPFAIL),
    Limit.IDLE: ("the request took too long", EX_TEMPFAIL),
    Limit.DATA: ("the message took too long", EX_TEMPFAIL),
    Limit.STOP: ("the server is stopping", EX_TEMPFAIL),
}


async def _serve(
    session: ClientSession, reader: asyncio.StreamReader, writer: asyncio.StreamWriter
) -> None:
    # Monitors connect and leave without a word.
    if not (data := await reader.read(CHUNK)):
        return
    session.busy = True
    try:
        await _send(session, writer, await _answer(session, *await _read(session, reader, data)))
    except Refusal as refusal:
        if isinstance(refusal, wire.TooBig):
            session.service.counters.add(Limit.SIZE)
        outcome = Outcome.DEFERRED if refusal.code == EX_TEMPFAIL else Outcome.REFUSED
        record(session, b"", None, outcome, f"{refusal.code} {refusal}")
        await _send(session, writer, [refusal.response])
    session.release()
    session.stop_clock()
    # To close on unread input would reset the connection, and the client could lose the response.
    writer.write_eof()
    with suppress(TimeoutError):
        async with asyncio.timeout(LINGER_SECONDS):
            while await reader.read(CHUNK):
                pass


async def _read(
    session: ClientSession, reader: asyncio.StreamReader, data: bytes
) -> tuple[Request, bytes]:
    parser, message = wire.RequestReader(session.settings.max_size), io.BytesIO()
    while True:
        in_head = parser.request is None
        for piece in parser.feed(data):
            if limit := session.hold(message.tell() + len(piece)):
                raise Refusal(*_OVER_LIMIT[limit])
            if message.write(piece) == wire.INFLATE_STEP:
                await asyncio.sleep(0)
        if parser.request and parser.complete:
            return parser.request, message.getvalue()
        if parser.request and in_head:
            session.expect_message()
        data = await reader.read(CHUNK)


async def _answer(session: ClientSession, request: Request, message: bytes) -> list[Piece]:
    session.fill_envelope({}, [request.user])
    if request.verb in (Verb.PING, Verb.SKIP):
        return [wire.PONG] if request.verb is Verb.PING else []
    if request.verb is Verb.TELL:
        return [wire.told_response(request, await tell(session, request, message))]
    if request.verb in _EDITING and (limit := session.check_header(message)):
        raise Refusal(*_OVER_LIMIT[limit])
    reports = request.verb in (Verb.REPORT, Verb.REPORT_IFSPAM)
    judgement = await judge(session, message, explain=reports)
    result = judgement.result
    body = await _body(session, request.verb, message, judgement)
    record(session, message, judgement, Outcome.ACCEPTED, request.verb)
    score, required = format_score(result.score), format_required(session.settings, result)
    return wire.scored_response(request, result.verdict is Verdict.SPAM, score, required, body)


async def _body(
    session: ClientSession, verb: Verb, message: bytes, judgement: Judgement
) -> list[Piece]:
    spam = judgement.result.verdict is Verdict.SPAM
    if verb is Verb.SYMBOLS:
        return [_symbols(judgement.result)]
    if verb is Verb.REPORT or (verb is Verb.REPORT_IFSPAM and spam):
        return [_report(judgement)]
    if verb not in _EDITING:
        return []
    try:
        header, rest = await session.edit(message, judgement.edits)
    except OffloadError:
        raise Refusal("the header could not be edited", EX_TEMPFAIL) from None
    if verb is Verb.HEADERS:
        end = len(message) - len(rest)
        rest = rest[: wire.body_start(message, end) - end]
    return [header, rest]


def _symbols(result: Result) -> bytes:
    names = [result.verdict, "starter"] if result.model == "starter" else [result.verdict]
    return ",".join(f"SPAMNB_{name.upper()}" for name in names).encode()


def _report(judgement: Judgement) -> bytes:
    """The verdict, then the tokens that weighed most. It is ASCII: Exim puts it in a header."""
    edits = judgement.edits
    lines = [dict(edits.add)[f"{edits.remove_prefix}-Verdict"]]
    for token, points in judgement.result.clues:
        lines.append(f"{points:+6.2f} {token.encode('unicode_escape').decode()[:MAX_CLUE_LENGTH]}")
    return "".join(f"{line}\n" for line in lines).encode()


async def _send(
    session: ClientSession, writer: asyncio.StreamWriter, response: list[Piece]
) -> None:
    """Write all of it, without a second copy of a large message in the transport's buffer."""
    session.expect_message()
    writer.transport.set_write_buffer_limits(0)
    for piece in response:
        for start in range(0, len(piece), CHUNK):
            writer.write(piece[start : start + CHUNK])
            await writer.drain()


_FAREWELLS = {limit: Refusal(*why).response for limit, why in _OVER_LIMIT.items()}
listener: Listen = partial(stream_listener, _serve, _FAREWELLS)
