"""/live, /health and /metrics over HTTP. Whichever worker is asked answers for all of them."""

import asyncio
import json
import math
import time
from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, datetime
from http import HTTPStatus
from itertools import accumulate

from prometheus_client import Metric, generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, HistogramMetricFamily
from prometheus_client.registry import Collector
from prometheus_client.utils import floatToGoString

from spamnb.policy.result import Verdict
from spamnb.policy.tallies import past_the_limit
from spamnb.server.counters import SCORING_BUCKETS, Counters, Gauge, Limit, Outcome, Total
from spamnb.server.judging import failing_lists, resolver_problem
from spamnb.server.nexthop.forwarder import probe
from spamnb.server.session import MailService
from spamnb.server.streams import ProtocolFactory, StreamProtocol, hang_up

SILENT_WORKER_SECONDS = 10
FRESH_PROBE_SECONDS = 1
# A few odd messages in a quiet hour are no fault of the relay.
MANY_UNSCORED = 10
HIGH_UNSCORED_SHARE = 0.5

REQUEST_SECONDS = 5
MAX_REQUEST_BYTES = 16 << 10
METRICS_TYPE = "text/plain; version=0.0.4; charset=utf-8"


def live_workers(counters: Counters) -> int:
    since = time.monotonic() - SILENT_WORKER_SECONDS
    return sum(beat > max(since, 0) for beat in counters.each(Gauge.HEARTBEAT))


class Health:
    def __init__(self, service: MailService) -> None:
        self._service = service
        self._probing = asyncio.Lock()
        self._probed = -math.inf
        self._next_hop_problem: str | None = None
        self._probing_resolver = asyncio.Lock()

    def brief(self, **more_problems: str | None) -> dict[str, object]:
        """Of the workers and the model only. It asks nobody, so it comes at once."""
        counters, problems = self._service.counters, {}
        workers = live_workers(counters)
        if missing := counters.workers - workers:
            problems["workers"] = f"workers not answering: {missing}"
        if counters.total(Gauge.MODEL_FAILING):
            problems["model"] = self._service.model_problem or "the model cannot be read"
        problems |= {cause: text for cause, text in more_problems.items() if text}
        return {
            "status": "degraded" if problems else "ok",
            "workers": workers,
            "model": "starter" if counters.total(Gauge.ON_STARTER) else "trained",
            "problems": list(problems.values()),
            **({"causes": list(problems)} if problems else {}),
        }

    async def full(self) -> dict[str, object]:
        config, counters = self._service.config, self._service.counters
        next_hop, resolver, lists = await asyncio.gather(
            self._probe_next_hop(), self._probe_resolver(), failing_lists(self._service)
        )
        model = config.judge.scorer.model
        messages, unscored = counters.verdicts()
        messages -= counters.total(Gauge.OLD_MESSAGES)
        unscored -= counters.total(Gauge.OLD_UNSCORED)
        share, failing = unscored / max(messages, 1), None
        if unscored >= MANY_UNSCORED and share >= HIGH_UNSCORED_SHARE:
            failing = f"{share:.0%} of the last hour's mail was unscored: the log says why"
        site_data = config.judge.problem
        if not site_data and counters.total(Gauge.SITE_DATA_FAILING):
            site_data = "a worker cannot read or write the site data: the log says why"
        warnings, stopped = [hold.advice for hold in model.holds] + lists, list[str]()
        limit = config.settings.outgoing_limit
        for account, tally in past_the_limit(config.judge.site.tallies()).items():
            (stopped if tally.is_stopped(limit) else warnings).append(tally.advice(account, limit))
        if dropped := counters.total(Total.DROPPED_ENTRIES):
            warnings.append(
                f"{dropped:.0f} entries were dropped from the history: the log says why"
            )
        taught = model.last_lesson and datetime.fromtimestamp(model.last_lesson, UTC)
        brief = self.brief(
            next_hop=next_hop,
            resolver=resolver,
            site_data=site_data,
            unscored=failing,
            outgoing=" ".join(stopped),
        )
        return brief | {
            "warnings": warnings,
            "next_hop": ("down" if next_hop else "up") if config.forwards else None,
            "last_lesson": taught.isoformat(timespec="seconds") if taught else None,
            "unscored_share": round(share, 4),
            "held": model.held,
        }

    async def _probe_next_hop(self) -> str | None:
        """A crowd of monitors costs the next hop one connection."""
        if not self._service.config.forwards:
            return None
        async with self._probing:
            if time.monotonic() - self._probed > FRESH_PROBE_SECONDS:
                self._next_hop_problem = await probe(self._service.config)
                self._probed = time.monotonic()
        return self._next_hop_problem

    async def _probe_resolver(self) -> str | None:
        async with self._probing_resolver:
            return await resolver_problem(self._service, FRESH_PROBE_SECONDS)


class Metrics(Collector):
    def __init__(self, service: MailService) -> None:
        self._service = service

    def collect(self) -> Iterator[Metric]:
        counters, model = self._service.counters, self._service.config.judge.scorer.model
        total, config = counters.total, self._service.config
        limit = config.settings.outgoing_limit
        stopped = sum(each.is_stopped(limit) for each in config.judge.site.tallies().values())
        for name, summary, label, columns in (
            ("messages", "Messages scored.", "verdict", Verdict),
            ("replies", "What clients were told.", "outcome", Outcome),
            ("limit_hits", "Refusals and cut-offs.", "limit", Limit),
        ):
            family = CounterMetricFamily(f"spamnb_{name}", summary, labels=[label])
            for each in columns:
                family.add_metric([each], total(each))
            yield family
        for name, summary, column in (
            ("next_hop_failures", "Times the next hop failed.", Total.NEXT_HOP_FAILURES),
            ("worker_restarts", "Dead workers replaced.", Total.RESTARTS),
            ("model_loads", "New weights taken up, over all workers.", Total.MODEL_LOADS),
            ("log_lines_dropped", "Lines that stderr would not take.", Total.DROPPED_LINES),
            (
                "history_entries_dropped",
                "Verdicts missing from the history.",
                Total.DROPPED_ENTRIES,
            ),
        ):
            yield CounterMetricFamily(f"spamnb_{name}", summary, total(column))
        for name, summary, value in (
            ("sessions", "Clients connected.", total(Gauge.SESSIONS)),
            ("in_flight_bytes", "Mail held in memory.", total(Gauge.IN_FLIGHT)),
            ("workers", "Workers that are alive.", live_workers(counters)),
            ("model_up", "0 while the model cannot be read.", not total(Gauge.MODEL_FAILING)),
            ("model_trained", "0 while the starter model answers.", not total(Gauge.ON_STARTER)),
            ("site_data_up", "0 while the site data fails.", not total(Gauge.SITE_DATA_FAILING)),
            ("resolver_up", "0 while DNS gives no answers.", not total(Gauge.RESOLVER_FAILING)),
            ("accounts_stopped", "Accounts that outgoing_limit has stopped.", stopped),
            ("lessons_held", "See `spamnb lessons list --held`.", model.held),
            ("last_lesson_timestamp_seconds", "0 if it is not known.", model.last_lesson or 0),
        ):
            yield GaugeMetricFamily(f"spamnb_{name}", summary, float(value))
        counts = accumulate(map(total, SCORING_BUCKETS))
        yield HistogramMetricFamily(
            "spamnb_scoring_seconds",
            "Time to score a message.",
            buckets=list(zip(map(floatToGoString, SCORING_BUCKETS), counts, strict=True)),
            sum_value=total(Total.SCORING_SECONDS),
        )


async def _respond(service: MailService, health: Health, host: str | None, request: bytes) -> bytes:
    method, _, rest = request.partition(b" ")
    path = rest.partition(b" ")[0].partition(b"?")[0]
    kind, body = "text/plain", b""
    if host and not service.config.allows(host):
        status = HTTPStatus.FORBIDDEN
    elif method not in (b"GET", b"HEAD"):
        status = HTTPStatus.NOT_IMPLEMENTED
    elif path == b"/metrics":
        metrics = Metrics(service)
        status, kind, body = HTTPStatus.OK, METRICS_TYPE, generate_latest(metrics)
    elif path in (b"/health", b"/live"):
        report = await health.full() if path == b"/health" else health.brief()
        failing = path == b"/health" and report["problems"]
        status = HTTPStatus.SERVICE_UNAVAILABLE if failing else HTTPStatus.OK
        kind, body = "application/json", json.dumps(report).encode() + b"\n"
    else:
        status, body = HTTPStatus.NOT_FOUND, b"Try /metrics or /health.\n"
    head = (
        f"HTTP/1.1 {status.value} {status.phrase}\r\nContent-Type: {kind}\r\n"
        f"Content-Length: {len(body)}\r\nConnection: close\r\n\r\n"
    )
    return head.encode() + (b"" if method == b"HEAD" else body)


def listener(service: MailService, protocol: str) -> ProtocolFactory:
    health = Health(service)

    # Not a ClientSession: a relay that is at its limit of sessions must still be able to say so.
    async def answer(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        peer = writer.get_extra_info("peername")
        with suppress(OSError, EOFError, asyncio.LimitOverrunError):
            async with asyncio.timeout(REQUEST_SECONDS):
                request = await reader.readuntil(b"\r\n\r\n")
            if peer is not None:
                host = peer[0] if isinstance(peer, tuple) else None
                writer.write(await _respond(service, health, host, request))
        hang_up(writer.transport)

    return lambda: StreamProtocol(asyncio.StreamReader(MAX_REQUEST_BYTES), answer)
