"""rspamd with its Bayes classifier alone, and a Redis of its own, on loopback."""

import json
import re
import socket
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from http.client import HTTPConnection
from pathlib import Path
from string import Template
from typing import Any

import click

from bench.corpora import Mail, files_in, new_folder, read_message
from bench.cost import Cost, Figure, cost_to
from bench.filters import Scores, find_program
from bench.servers import Server
from bench.smtp_load import LOOPBACK
from rig.support import free_port

PROGRAMS = ("rspamd", "redis-server")
SECONDS_TO_ANSWER = 120
PUBLIC_SUFFIXES = Path("/usr/share/rspamd/effective_tld_names.dat")
# The classifier is as installed, but for `min_learns`. No rules, plugins or maps are loaded, so
# nothing is fetched; the resolver, which must have an address, gets a socket of ours.
CONFIG = Template("""
options {
  pidfile = "$folder/pid"; tempdir = "$folder"; hs_cache_dir = "$folder";
  filters = ""; disable_monitoring = true;
  dns { nameserver = ["$host:$dns"]; }
  url_tld = "$folder/domains";
  classify_headers = ["User-Agent", "X-Mailer", "Content-Type", "X-MimeOLE"];
  words_decay = 600; allow_raw_input = true;
}
logging { type = "console"; level = "warning"; }
actions { reject = 15; }
group "statistics" { symbols { BAYES_SPAM { weight = 5.1; } BAYES_HAM { weight = -3.0; } } }
classifier "bayes" {
  tokenizer { name = "osb"; }
  cache { }
  backend = "redis"; servers = "$host:$redis"; timeout = 30s;
  new_schema = true; min_tokens = 11; min_learns = 1;
  statfile { symbol = "BAYES_HAM"; spam = false; }
  statfile { symbol = "BAYES_SPAM"; spam = true; }
  learn_condition = 'return require("lua_bayes_learn").can_learn';
}
worker "controller" { bind_socket = "$host:$port"; count = 1; secure_ip = "$host"; }
""")


class Rspamd:
    """One worker learns and scores, a message at a time. The costs are its own and Redis's."""

    def __init__(self, scratch: Path) -> None:
        self._scratch = scratch

    def train(self, mail: Mail) -> Cost:
        def learn(port: int) -> None:
            # It declines some mail, such as the very short; that is part of its accuracy.
            for file in mail.mixed:
                _post(port, "/learnspam" if mail.is_spam(file) else "/learnham", read_message(file))

        self._folder = new_folder(self._scratch)
        # Compiling the whole list takes it over half a minute, so it gets the top level alone.
        domains = re.findall(rb"(?m)^[a-z]+\n", PUBLIC_SUFFIXES.read_bytes())
        (self._folder / "domains").write_bytes(b"".join(domains))
        return self._cost_of(learn)[1]

    def score(self, *maildirs: Path) -> tuple[Scores, Cost]:
        files = [file for maildir in maildirs for file in files_in(maildir)]
        scores, cost = self._cost_of(
            lambda port: {file: score_of(port, read_message(file)) for file in files}
        )
        if not any(scores.values()):
            raise click.ClickException("rspamd gave no Bayes verdict at all")
        return scores, cost

    def _cost_of(self, work: Callable[[int], Figure]) -> tuple[Figure, Cost]:
        with self.running() as (redis, rspamd):
            # The port opens before the worker is ready, and start-up is not to be counted.
            _request(rspamd.port, "GET", "/ping")
            measured = cost_to([redis, rspamd], partial(work, rspamd.port))
            with socket.create_connection((LOOPBACK, redis.port)) as connection:
                connection.sendall(b"SAVE\r\n")
                connection.recv(100)
            return measured

    @contextmanager
    def running(self) -> Iterator[tuple[Server, Server]]:
        folder, port = self._folder, free_port()
        command = ["redis-server", "--bind", LOOPBACK, "--port", str(port), "--save", ""]
        with (
            Server([*command, "--dir", str(folder)], port, folder / "redis.log") as redis,
            socket.socket(type=socket.SOCK_DGRAM) as resolver,
        ):
            resolver.bind((LOOPBACK, 0))
            ports = {"port": free_port(), "redis": redis.port, "dns": resolver.getsockname()[1]}
            config = folder / "rspamd.conf"
            config.write_text(CONFIG.substitute(ports, folder=folder, host=LOOPBACK))
            # As root it needs --insecure to stay the user who owns the folder.
            command = [str(find_program("rspamd")), "--no-fork", "--insecure", f"--config={config}"]
            command += [f"--var={name}={folder}" for name in ("DBDIR", "RUNDIR", "LOCAL_CONFDIR")]
            with Server(command, ports["port"], folder / "rspamd.log") as rspamd:
                yield redis, rspamd


def score_of(port: int, message: bytes) -> float:
    """0, between ham and spam, where it gives no verdict."""
    symbols = _post(port, "/checkv2", message).get("symbols", {})
    return float(sum(found["score"] for name, found in symbols.items() if "BAYES" in name))


def _post(port: int, path: str, message: bytes) -> Any:
    reply = _request(port, "POST", path, message)
    return json.loads(reply.decode(errors="replace") or "{}")


def _request(port: int, method: str, path: str, body: bytes | None = None) -> bytes:
    connection = HTTPConnection(LOOPBACK, port, timeout=SECONDS_TO_ANSWER)
    try:
        connection.request(method, path, body)
        return connection.getresponse().read()
    finally:
        connection.close()
