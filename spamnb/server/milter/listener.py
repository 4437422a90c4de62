"""The milter listener, for Postfix and Sendmail. They keep the message, and we send them edits.

A client that is turned away or cut off only sees the connection close. What becomes of its mail is
then the mail server's choice: in Postfix, `milter_default_action`.
"""

import asyncio
import socket
from contextlib import suppress
from functools import partial

from spamnb.offload import OffloadError
from spamnb.server.counters import Outcome
from spamnb.server.judging import judge_arrival, record
from spamnb.server.log import log, word
from spamnb.server.milter import wire
from spamnb.server.milter.dialogue import Dialogue, Mail
from spamnb.server.replies import ACCOUNT_STOPPED, AT_LIMIT, CLOSING, SPAM
from spamnb.server.session import ClientSession
from spamnb.server.streams import Listen, stream_listener

READ_SIZE = 64 << 10


async def _serve(
    session: ClientSession, reader: asyncio.StreamReader, writer: asyncio.StreamWriter
) -> None:
    packets, dialogue = wire.PacketReader(), Dialogue()
    try:
        while data := await reader.read(READ_SIZE):
            for packet in packets.feed(data):
                # Most packets only add to a message, and are accounted for together.
                if (reply := dialogue.receive(packet)) or not (dialogue.mail and session.busy):
                    writer.write(await _answer(session, dialogue, reply))
                if dialogue.ended:
                    return
            _hold(session, dialogue.mail)
            _acknowledge_now(writer)
            await writer.drain()
            # Neither call waits while data is at hand, and other sessions need their turn.
            if len(data) == READ_SIZE:
                await asyncio.sleep(0)
        packets.finish()
    except wire.MilterError as error:
        log(f"milter client {session.peer} broke the protocol: {error}", kind="milter error")
        writer.write(wire.TRY_LATER)


def _acknowledge_now(writer: asyncio.StreamWriter) -> None:
    """After a packet that gets no reply, Postfix would wait 40 ms for our delayed ACK."""
    # Only TCP on Linux has this option.
    with suppress(AttributeError, OSError):
        writer.get_extra_info("socket").setsockopt(socket.IPPROTO_TCP, socket.TCP_QUICKACK, 1)


def _hold(session: ClientSession, mail: Mail | None) -> None:
    if mail and (limit := session.hold(len(mail.content))):
        mail.refuse(AT_LIMIT[limit])


async def _answer(session: ClientSession, dialogue: Dialogue, reply: bytes | Mail) -> bytes:
    _hold(session, reply if isinstance(reply, Mail) else dialogue.mail)
    if isinstance(reply, Mail):
        reply = await _decide(session, dialogue, reply)
    if dialogue.mail:
        # From MAIL on, the mail server is silent until it has taken the whole message itself.
        if not session.busy:
            session.expect_message(silent=True)
    else:
        session.release()
        session.expect_command()
    session.busy = dialogue.mail is not None
    return reply


async def _decide(session: ClientSession, dialogue: Dialogue, mail: Mail) -> bytes:
    session.fill_envelope(mail.said, mail.recipients)
    queue_id, dialogue.queue_id = dialogue.queue_id, b""
    message, judgement, refusal = mail.take(), None, mail.refusal
    if limit := session.check_header(message):
        refusal = AT_LIMIT[limit]
    if not refusal:
        judgement = await judge_arrival(session, message, queue_id)
        refusal = SPAM if judgement.reject else CLOSING
        if judgement.sending.is_stopped:
            refusal = ACCOUNT_STOPPED
        elif not judgement.reject:
            with suppress(OffloadError):
                accept = partial(dialogue.accept, mail, judgement.edits)
                answer = await session.offload(accept, mail.header_size)
                told = f"queue id {word(queue_id)}"
                record(session, message, judgement, Outcome.ACCEPTED, told, queue_id)
                return answer
    record(session, message, judgement, refusal.outcome, str(refusal), queue_id)
    return wire.refuse(refusal.text)


listener: Listen = partial(stream_listener, _serve, {})
