"""The report, with what the running relay says of itself. For the terminal and the page alike."""

import json
import socket
from collections.abc import Mapping
from contextlib import closing
from http.client import HTTPConnection, HTTPException
from itertools import zip_longest
from typing import Any, Literal, NamedTuple

from spamnb.errors import InputError
from spamnb.history.report import WeeklyReport, make_report
from spamnb.server.addresses import describe, parse_address, reachable
from spamnb.settings import Settings

SECONDS_TO_WAIT = 5
LARGEST_ANSWER = 1 << 20

_SEE_THE_LOG = "See its log with `journalctl -u spamnb`."
_NEXT_STEPS = {
    "down": "Until it runs, mail waits or is not filtered. Start it with "
    "`systemctl restart spamnb`, and see why it stopped with `journalctl -u spamnb`.",
    "foreign": "Give `metrics` a port of its own, and restart spamnb.",
    "workers": "If that lasts, run `systemctl restart spamnb`.",
    "next_hop": "Mail waits until you start the server that `forward` names.",
    "resolver": "Start the DNS server, or name another in `resolver`.",
}


class RelayState(NamedTuple):
    status: Literal["ok", "degraded", "down", "unknown"]
    problems: Mapping[str, str] = {}
    """By their cause."""
    workers: int = 0
    next_hop: str | None = None


def check_up(
    settings: Settings, since: float, most_entries: int | None = None
) -> tuple[WeeklyReport, RelayState]:
    report, relay = make_report(settings, since, most_entries), relay_state(settings.metrics)
    state = "is not answering" if relay.status == "down" else "is in trouble"
    warnings = [
        f"The relay {state}: {problem.rstrip('.')}. {_NEXT_STEPS.get(cause, _SEE_THE_LOG)}"
        for cause, problem in relay.problems.items()
        # The report has those at first hand.
        if cause not in report.unreadable
    ]
    return report._replace(warnings=warnings + report.warnings), relay


def relay_state(metrics: str | None) -> RelayState:
    """Stopped accounts are left out, since they are no fault of the relay."""
    if not metrics:
        return RelayState("unknown")
    try:
        health = _health(metrics)
        pairs = zip_longest(health.get("causes", ()), health["problems"])
        problems = {str(cause): str(text) for cause, text in pairs if cause != "outgoing"}
        status: Literal["ok", "degraded"] = "degraded" if problems else "ok"
        return RelayState(status, problems, int(health["workers"]), health.get("next_hop"))
    except (OSError, InputError) as error:
        return RelayState("down", {"down": f"there is no answer at {metrics}: {describe(error)}"})
    except (HTTPException, ValueError, LookupError, TypeError, AttributeError):
        problem = f"what answers at {metrics} gives no report of spamnb's"
        return RelayState("down", {"foreign": problem})


def _health(metrics: str) -> Any:
    address = reachable(parse_address(metrics, "metrics", ["http"]))
    with closing(HTTPConnection(address.host, address.port, SECONDS_TO_WAIT)) as connection:
        if address.path:
            connection.sock = socket.socket(socket.AF_UNIX)
            connection.sock.settimeout(SECONDS_TO_WAIT)
            connection.sock.connect(address.path)
        connection.request("GET", "/health")
        return json.loads(connection.getresponse().read(LARGEST_ANSWER))
