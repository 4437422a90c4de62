"""The relay against aiosmtpd's proxy and spampd: throughput, added latency and memory."""

import statistics
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import NamedTuple

import click
import numpy as np

from bench import servers
from bench.corpora import Mail, read_message
from bench.cost import Cost, cost_to, median_cost, take_turns
from bench.report import TURN_HEADINGS, Target, amount, print_table, turns_row
from bench.servers import Server
from bench.smtp_load import send_all, stuff
from bench.spampd import Spampd
from bench.stand_ins import NO_VERDICT, Recorder, plain_proxy
from spamnb.settings import Settings

CLIENTS = 8
WARM_UP_MESSAGES = 16
LATENCY_MESSAGES = 500
SPAMPD_MESSAGES = 100
PROXY_LONGEST_LINE = 998
OURS, PROXY, SPAMPD, DIRECT = "spamnb", "aiosmtpd's Proxy", "spampd", "no relay"
OURS_BRIEFLY = "spamnb, on spampd's mail"
THROUGHPUT_TARGETS = {
    PROXY: Target(1.7, 2.5, more_is_better=True),
    SPAMPD: Target(10, 20, more_is_better=True),
}
MEMORY_TARGET = Target(60, 40)


class Route(NamedTuple):
    """A server, the mail that it is to get, and where that must arrive."""

    server: Server
    messages: Sequence[bytes]
    next_hop: Recorder
    scores: bool

    def send(self, clients: int, most: int | None = None) -> list[float]:
        """The seconds of each message. The proxy says 250 even for lost mail, so it is counted."""
        messages = self.messages[:most]
        seconds = send_all(self.server.port, messages, clients)
        verdicts = self.next_hop.take_verdicts()
        if len(verdicts) != len(messages):
            raise click.ClickException(f"{len(verdicts)} of {len(messages)} messages arrived")
        if self.scores and {NO_VERDICT, "unscored"}.intersection(verdicts):
            raise click.ClickException("a relay passed mail on without scoring it")
        return seconds

    def cost(self) -> Cost:
        return cost_to([self.server], partial(self.send, CLIENTS))[1]


def relayable(mail: Mail) -> list[bytes]:
    """The mail that every relay accepts: the proxy refuses long lines."""
    messages = (stuff(read_message(file)) for file in mail.mixed)
    return [each for each in messages if max(map(len, each.split(b"\r\n"))) <= PROXY_LONGEST_LINE]


def added_latency(direct: Sequence[list[float]], relayed: Sequence[list[float]]) -> list[float]:
    """The median and 99th percentile, in ms, of what a relay adds to each message's usual time."""
    usual = [statistics.median(times) for times in zip(*direct, strict=True)]
    added = [took - base for times in relayed for took, base in zip(times, usual, strict=False)]
    return [1000 * float(seconds) for seconds in np.percentile(added, (50, 99))]


def report_relays(
    mail: Mail, model: Path, spampd: Spampd | None, rounds: int, scratch: Path
) -> None:
    messages = relayable(mail)
    with ExitStack() as stack:
        next_hop = stack.enter_context(Recorder(scratch))

        def route(server: Server, most: int | None = None, *, scores: bool = True) -> Route:
            started = Route(stack.enter_context(server), messages[:most], next_hop, scores)
            started.send(CLIENTS, WARM_UP_MESSAGES)
            return started

        routes = {
            OURS: route(servers.relay(scratch, model, next_hop, Settings().workers)),
            PROXY: route(plain_proxy(scratch, next_hop), scores=False),
        }
        if spampd:
            routes[OURS_BRIEFLY] = routes[OURS]._replace(messages=messages[:SPAMPD_MESSAGES])
            routes[SPAMPD] = route(spampd.relay(next_hop), SPAMPD_MESSAGES)
        costs = take_turns(rounds, {name: each.cost for name, each in routes.items()})
        timed = {DIRECT: Route(next_hop, messages, next_hop, scores=False), **routes}
        seconds = take_turns(
            rounds, {name: partial(each.send, 1, LATENCY_MESSAGES) for name, each in timed.items()}
        )
    _print_relays(routes, costs, seconds)


def _print_relays(
    routes: Mapping[str, Route],
    costs: Mapping[str, list[Cost]],
    seconds: Mapping[str, list[list[float]]],
) -> None:
    rates = {
        name: [len(routes[name].messages) / each.wall for each in costs[name]] for name in costs
    }
    on_the_same_mail = {PROXY: OURS, SPAMPD: OURS_BRIEFLY}
    rows = [
        turns_row(f"Against {name}", rates[on_the_same_mail[name]], rates[name], "/s", target)
        for name, target in THROUGHPUT_TARGETS.items()
        if name in rates
    ]
    title = (
        f"With a history and {servers.RULES:,} rules; {CLIENTS} clients, a connection per message:"
    )
    print_table(title, ("Messages a second", *TURN_HEADINGS), rows)
    rows = [
        [
            name,
            f"{len(routes[name].messages):,}",
            amount(1000 * cost.cpu / len(routes[name].messages), " ms"),
            amount(cost.mebibytes, " MiB"),
            *(amount(added, " ms") for added in added_latency(seconds[DIRECT], seconds[name])),
        ]
        for name, cost in zip(costs, map(median_cost, costs.values()), strict=True)
    ]
    print_table(
        f"The same relays. Latency is for one client and at most {LATENCY_MESSAGES} messages, "
        "less the time straight to the next hop:",
        ("Relay", "Messages", "CPU each", "PSS", "Added latency, median", "99th percentile"),
        rows,
    )


def report_memory(mail: Mail, model: Path, spampd: Spampd | None, scratch: Path) -> None:
    messages = relayable(mail)
    with Recorder(scratch) as next_hop:

        def mebibytes(server: Server, most: int | None = None) -> float:
            # Alone, since a second copy of a program would take a share of its pages.
            with server:
                return Route(server, messages[:most], next_hop, scores=True).cost().mebibytes

        ours = mebibytes(servers.relay(scratch, model, next_hop, workers=1))
        rows = [["spamnb, one worker", amount(ours, " MiB"), *MEMORY_TARGET.cells(ours, " MiB")]]
        if spampd:
            # A few short of its limit of requests, so that the child is not a fresh one.
            theirs = mebibytes(spampd.relay(next_hop, 1), SPAMPD_MESSAGES - 5)
            rows.append(["spampd, one child", amount(theirs, " MiB"), "", "", ""])
    print_table(
        "Memory after the load (PSS of all the relay's processes):",
        ("Relay", "Memory", *TURN_HEADINGS[-3:]),
        rows,
    )
