"""Three relays and three trainers share one Redis, which is killed and restarted under load.

`python -m bench.three_relays` exits 1 if mail was lost or unscored, an acknowledged lesson was
lost, a relay hid an outage or showed the password, or the relays end with different scores.
"""

import os
import random
import re
import subprocess
import sys
import threading
import time
from collections import Counter
from collections.abc import Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass, field

import click

from rig.redis_server import RedisServer
from rig.relay import OUR_HEADERS, Client, Daemon, NextHop, serving
from rig.support import SPAMNB, make_message, wait_for
from spamnb.learning.learner import Changes, Learner
from spamnb.learning.lessons import fingerprint_of, make_lesson
from spamnb.policy.result import format_score
from spamnb.scoring.scorer import Scorer
from spamnb.settings import Settings
from spamnb.store.handle import Store

HOSTS = 3
PASSWORD = "hunter2"
LABELS = ("ham", "spam")
FIRST_LESSONS = 400
PROBES = 40
# Two seconds are promised; bench/million.py measures that. This only waits out a loaded machine.
SETTLING_SECONDS = 30


@dataclass
class Load:
    """Mail for each relay and lessons from each trainer, without a pause."""

    model: str
    ended: threading.Event = field(default_factory=threading.Event)
    sent: list[tuple[bytes, bytes]] = field(default_factory=list)
    """Each message with the relay's reply."""
    taught: list[tuple[bytes, "subprocess.CompletedProcess[bytes]"]] = field(default_factory=list)

    @contextmanager
    def running(self, relays: Sequence[Daemon]) -> Iterator[None]:
        with ThreadPoolExecutor(2 * HOSTS) as threads:
            jobs: list[Future[None]] = []
            for host, relay in enumerate(relays):
                jobs += threads.submit(self._send, host, relay), threads.submit(self._teach, host)
            try:
                yield
            finally:
                self.ended.set()
        for job in jobs:
            job.result()

    def lessons(self, exit_code: int) -> list[bytes]:
        return [message for message, done in self.taught if done.returncode == exit_code]

    def wait_for_more(self, *, exit_code: int) -> None:
        """Until some trainers have ended in this way, and more mail has passed."""
        lessons, messages = len(self.lessons(exit_code)) + HOSTS, len(self.sent) + 10 * HOSTS
        wait_for(
            lambda: len(self.lessons(exit_code)) >= lessons and len(self.sent) >= messages, 120
        )

    def _messages(self, stream: str) -> Iterator[tuple[str, bytes]]:
        number = 0
        while not self.ended.is_set():
            number += 1
            yield LABELS[number % 2], make_message(LABELS[number % 2], f"{stream}.{number}")

    def _send(self, host: int, relay: Daemon) -> None:
        with closing(Client(relay.port)) as client:
            for _, message in self._messages(f"mail{host}"):
                self.sent.append((message, client.send(message)))
                time.sleep(0.01)

    def _teach(self, host: int) -> None:
        for label, message in self._messages(f"lesson{host}"):
            command = [SPAMNB, "train", f"--config={os.devnull}", f"--model={self.model}"]
            done = subprocess.run([*command, f"--{label}=-"], input=message, capture_output=True)
            self.taught.append((message, done))


def teach_first_lessons(settings: Settings) -> None:
    lessons = [
        make_lesson(make_message(label, number), label, "", settings)
        for label in ("ham", "spam")
        for number in range(FIRST_LESSONS)
    ]
    Learner(settings, create=True).apply(Changes(lessons, bulk=True))


def wait_until_all_show(relays: Sequence[Daemon], *, up: bool) -> None:
    def shows(relay: Daemon) -> bool:
        return bool(relay.health()[0] == (200 if up else 503) and relay.metric("model_up") == up)

    wait_for(lambda: all(map(shows, relays)))


def kill_in_a_transaction(server: RedisServer, draw: random.Random) -> None:
    deadline = time.monotonic() + SETTLING_SECONDS
    while not server.admin.exists("spamnb:default:lease") and time.monotonic() < deadline:
        time.sleep(0.001)
    time.sleep(draw.uniform(0, 0.03))
    server.kill()


def relays_that_differ(relays: Sequence[Daemon], hop: NextHop, settings: Settings) -> int:
    """How many relays do not come to score new mail as the stored model does."""
    probes = [make_message(LABELS[number % 2], f"probe{number}") for number in range(PROBES)]
    scorer = Scorer(settings)
    expected = [format_score(scorer.score(probe).score).encode() for probe in probes]

    def scores(relay: Daemon) -> list[bytes]:
        start = len(hop.messages)
        with closing(Client(relay.port)) as client:
            for probe in probes:
                client.send(probe)
        return re.findall(rb"X-Spam-Score: (\S+)", b"".join(hop.messages[start:]))

    deadline = time.monotonic() + SETTLING_SECONDS
    while relays and time.monotonic() < deadline:
        relays = [relay for relay in relays if scores(relay) != expected]
    return len(relays)


def audit(load: Load, arrived: Sequence[bytes], ledger: set[bytes]) -> Counter[str]:
    sent = Counter(message for message, _ in load.sent)
    delivered = Counter(OUR_HEADERS.sub(b"", message) for message in arrived)
    scored = re.compile(rb"X-Spam-Verdict: (ham|unsure|spam); .*model=trained")
    acknowledged = {fingerprint_of(message, Settings()) for message in load.lessons(exit_code=0)}
    faults = {
        "messages refused": sum(not reply.startswith(b"250") for _, reply in load.sent),
        "messages lost or altered": (sent - delivered).total(),
        "messages unscored": sum(not scored.search(message) for message in arrived),
        "acknowledged lessons lost": len(acknowledged - ledger),
        "trainers that exited with neither 0 nor 75": sum(
            done.returncode not in (0, 75) for _, done in load.taught
        ),
    }
    return Counter(faults)


def run(kills: int, seed: int) -> tuple[Load, Counter[str]]:
    draw = random.Random(seed)
    with ExitStack() as stack:
        server = stack.enter_context(RedisServer(password=PASSWORD))
        load = Load(f"{server.url}?password={PASSWORD}")
        settings, hop = Settings(model=load.model), NextHop()
        stack.callback(hop.stop)
        teach_first_lessons(settings)
        options = ("--config", os.devnull, "--model", load.model, "--forward", hop.address)
        relays = [stack.enter_context(serving(*options)) for _ in range(HOSTS)]
        with load.running(relays):
            load.wait_for_more(exit_code=0)
            for _ in range(kills):
                kill_in_a_transaction(server, draw)
                wait_until_all_show(relays, up=False)
                load.wait_for_more(exit_code=75)
                server.start()
                wait_until_all_show(relays, up=True)
                load.wait_for_more(exit_code=0)
        with Store(load.model).model.reading() as view:
            ledger = {lesson.fingerprint for lesson in view.lessons()}
        faults = audit(load, hop.messages, ledger)
        faults["lessons in the ledger but not in the weights, or the reverse"] = abs(
            len(ledger) - lessons_in_weights(settings)
        )
        faults["relays with other scores"] = relays_that_differ(relays, hop, settings)
        output = [relay.log.encode() for relay in relays]
        output += [done.stdout + done.stderr for _, done in load.taught]
        faults["passwords shown"] = b"".join(output).count(PASSWORD.encode())
    return load, faults


def lessons_in_weights(settings: Settings) -> int:
    outcome = Learner(settings).apply(Changes())
    return outcome.ham + outcome.spam


@click.command(help=__doc__)
@click.option("--kills", default=10, show_default=True)
@click.option("--seed", default=1, show_default=True)
def main(kills: int, seed: int) -> None:
    load, faults = run(kills, seed)
    print(f"{HOSTS} relays, {HOSTS} trainers, {kills} kills of Redis; seed {seed}")
    print(f"{len(load.sent):8,} messages sent")
    print(f"{len(load.lessons(exit_code=0)):8,} lessons acknowledged")
    print(f"{len(load.lessons(exit_code=75)):8,} lessons put off with exit code 75")
    print("Faults:")
    for fault, count in faults.items():
        print(f"{count:8,} {fault}")
    sys.exit(1 if faults.total() else 0)


if __name__ == "__main__":
    main()
