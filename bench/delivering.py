"""The CPU that a site pays for each message, with clients that speak as Postfix does."""

import re
import socket
import statistics
import struct
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack
from functools import partial
from itertools import count
from pathlib import Path
from typing import NamedTuple

import click

from bench import servers
from bench.corpora import Mail, read_message
from bench.cost import cost_to, take_turns
from bench.filters import Bogofilter
from bench.report import amount, print_table, ratio
from bench.rspamd import Rspamd, score_of
from bench.servers import Server
from bench.smtp_load import LOOPBACK, REPLY_SECONDS, SENDER, connect, stuff
from bench.spampd import Spampd
from bench.stand_ins import NO_VERDICT, Recorder
from rig.support import free_port, wait_for
from spamnb.history.search import History, Query
from spamnb.policy.rulebook import Rulebook, RuleEntry
from spamnb.settings import Settings

MESSAGES = 500
FEWER_MESSAGES = 100
DOMAIN = "example.net"
STAFF = tuple(f"staff{number}@{DOMAIN}" for number in range(20))
CLIENT, HELO = b"192.0.2.7", b"mx.example.org"
BOGOFILTER = "`bogofilter -p`"

_RECEIVED = (
    b"Received: from %b (%b [%b])\r\n\tby mx.example.net (Postfix) with ESMTP id %%b;\r\n"
    b"\tMon,  5 Jan 2026 10:00:00 +0000 (UTC)\r\n" % (HELO, HELO, CLIENT)
)
_OFFER = struct.pack("!III", 6, 0x1FF, 0x1FFFFF)
_BODY_CHUNK = 65535
_queue_ids = (b"%010X" % number for number in count(1))


def _packet(command: bytes, *strings: bytes, raw: bytes = b"") -> bytes:
    data = command + raw + b"".join(each + b"\0" for each in strings)
    return len(data).to_bytes(4) + data


def through_milter(port: int, message: bytes, recipients: Sequence[str]) -> bytes:
    """A stuffed message as it lies in the queue afterwards, with the headers that were added."""
    head, _, body = message.partition(b"\r\n\r\n")
    fields = (each.replace(b"\r\n", b"\n") for each in re.split(rb"\r\n(?![ \t])", head))
    queue_id = next(_queue_ids)
    with socket.create_connection((LOOPBACK, port), REPLY_SECONDS) as milter:
        milter.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        replies = milter.makefile("rb")

        def ask(*packets: bytes) -> Iterator[bytes]:
            """The edits that come before the reply."""
            milter.sendall(b"".join(packets))
            while (reply := replies.read(int.from_bytes(replies.read(4))))[:1] in (b"i", b"m"):
                yield reply
            if reply[:1] not in (b"c", b"O"):
                raise click.ClickException(f"the milter answered {reply!r}")

        macros = partial(_packet, b"D")
        steps = (
            [_packet(b"O", raw=_OFFER)],
            [macros(b"Cj", b"mx.example.net"), _packet(b"C", HELO, b"4\1\1" + CLIENT)],
            [
                *(macros(raw=b"H"), _packet(b"H", HELO)),
                *(
                    macros(b"M{mail_addr}", SENDER.encode()),
                    _packet(b"M", b"<%b>" % SENDER.encode()),
                ),
            ],
            [
                *(
                    macros(b"R{rcpt_addr}", each) + _packet(b"R", b"<%b>" % each)
                    for each in map(str.encode, recipients)
                ),
                *(
                    macros(b"Li", queue_id) + _packet(b"L", *each.split(b":", 1))
                    for each in fields
                    if each.find(b":") > 0
                ),
                macros(b"Ni", queue_id) + _packet(b"N"),
                *(
                    macros(b"Bi", queue_id) + _packet(b"B", raw=body[at : at + _BODY_CHUNK])
                    for at in range(0, len(body), _BODY_CHUNK)
                ),
                macros(b"Ei", queue_id) + _packet(b"E"),
            ],
        )
        edits = [edit for step in steps for edit in ask(*step)]
        milter.sendall(_packet(b"A") + _packet(b"Q"))
        replies.close()
    added = (each[5:-1].replace(b"\0", b":") + b"\r\n" for each in edits if each[:1] == b"i")
    return b"".join([*reversed(list(added)), _RECEIVED % queue_id, message])


def hand_over(port: int, message: bytes, recipients: Sequence[str], *, lmtp: bool = False) -> None:
    with connect(port, lmtp=lmtp) as session:
        session.deliver(message, recipients)


class Site(NamedTuple):
    """One `spamnb serve` with the listeners of every route."""

    server: Server
    milter: int
    lmtp: int
    model: Path

    def per_mailbox(self, recipients: Sequence[str], message: bytes) -> None:
        queued = through_milter(self.milter, message, recipients)
        hand_over(self.lmtp, queued, recipients, lmtp=True)

    def after_queue(self, recipients: Sequence[str], message: bytes) -> None:
        queued = _RECEIVED % next(_queue_ids) + message
        for each in recipients:
            hand_over(self.server.port, queued, [each])

    def wait_for_history(self) -> None:
        """Its cost counts too, and it is written a moment later."""
        mark = b"%b@%b" % (next(_queue_ids), HELO)
        self.after_queue(STAFF[:1], b"Message-ID: <%b>\r\n\r\nThe last.\r\n" % mark)
        history = History(Settings(model=str(self.model)))
        wait_for(lambda: any(history.search(Query(id=mark.decode()))))


def open_site(scratch: Path, model: Path, next_hop: Server) -> Site:
    """Not yet started. Three of the staff have rules by which their verdicts differ."""
    Rulebook(Settings(model=str(model))).add(
        RuleEntry(action, f"*@*.{ending}", name)
        for action, name in zip(("allow", "block", "block"), STAFF[-3:], strict=True)
        for ending in ("com", "net", "org")
    )
    milter, lmtp = free_port(), free_port()
    options = (
        *(f"--listen=milter://{LOOPBACK}:{milter}", f"--listen=lmtp://{LOOPBACK}:{lmtp}"),
        *("--per-mailbox", f"--domain={DOMAIN}"),
    )
    server = servers.relay(scratch, model, next_hop, Settings().workers, options=options)
    return Site(server, milter, lmtp, model)


def report_delivery(
    mail: Mail,
    model: Path,
    peers: Iterable[Bogofilter | Rspamd | Spampd],
    rounds: int,
    scratch: Path,
) -> None:
    """The peers have been trained."""
    files = mail.mixed[:MESSAGES]
    messages = [stuff(read_message(file)) for file in files]
    few = messages[:FEWER_MESSAGES]
    with ExitStack() as stack:
        next_hop = stack.enter_context(Recorder(scratch))
        site = open_site(scratch, model, next_hop)
        stack.enter_context(site.server)

        def cpu_each(
            payers: Sequence[Server],
            send: Callable[[bytes], object],
            some: Sequence[bytes],
            settle: Callable[[], object] = lambda: None,
        ) -> float:
            cost = cost_to(payers, lambda: (list(map(send, some)), settle()))[1]
            return cost.cpu / len(some)

        def ours(send: Callable[[bytes], None], some: Sequence[bytes]) -> float:
            next_hop.take_verdicts()
            seconds = cpu_each([site.server], send, some, site.wait_for_history)
            verdicts = next_hop.take_verdicts()
            if len(verdicts) <= len(some) or {NO_VERDICT, "unscored"}.intersection(verdicts):
                raise click.ClickException("some mail did not arrive with a verdict")
            return seconds

        routes = {
            "For each mailbox, to one": (site.per_mailbox, STAFF[:1], messages),
            "For each mailbox, to twenty": (site.per_mailbox, STAFF, messages),
            "After the queue, to one": (site.after_queue, STAFF[:1], messages),
            "After the queue, to twenty": (site.after_queue, STAFF, few),
        }
        trials: dict[str, Callable[[], float]] = {
            name: partial(ours, partial(route, recipients), some)
            for name, (route, recipients, some) in routes.items()
        }
        for peer in peers:
            if isinstance(peer, Bogofilter):
                trials[BOGOFILTER] = partial(peer.cpu_to_pass, messages)
            elif isinstance(peer, Rspamd):
                both = stack.enter_context(peer.running())
                trials["rspamd"] = partial(
                    cpu_each, both, partial(score_of, both[1].port), messages
                )
            else:
                relay = stack.enter_context(peer.relay(next_hop))
                send = partial(hand_over, relay.port, recipients=STAFF[:1])
                trials["spampd"] = partial(cpu_each, [relay], send, few)
        take_turns(1, trials)
        _print_delivery(take_turns(rounds, trials), len(messages), len(few))


def _print_delivery(seconds: Mapping[str, list[float]], messages: int, few: int) -> None:
    def spread(figures: Sequence[float], unit: str) -> str:
        least, middle, most = min(figures), statistics.median(figures), max(figures)
        return f"{amount(middle, unit)} ({amount(least)} to {amount(most)})"

    base = BOGOFILTER if BOGOFILTER in seconds else next(iter(seconds))
    rows = [
        [
            name,
            spread([1000 * each for each in rounds], " ms"),
            spread([ratio(*pair) for pair in zip(rounds, seconds[base], strict=True)], "×"),
        ]
        for name, rounds in seconds.items()
    ]
    print_table(
        f"What a site pays, with a history and {servers.RULES:,} rules, for {messages} messages "
        f"that come one after another ({few} for the slowest rows). The peers use Bayes alone, "
        "and give one verdict for all recipients. In brackets, the range:",
        ("Route or peer", "CPU a message", f"Against {base}"),
        rows,
    )
