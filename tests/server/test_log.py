import os
import pty
import re
import resource
import socket
import subprocess
import threading
import time
from contextlib import ExitStack, closing, suppress

import pytest

from rig.relay import NOTE, Client, Daemon
from rig.support import SPAMNB, free_port, wait_for
from spamnb.server.log import MOST_WAITING_LINES, REPEATS_A_MINUTE, Log

CHANNELS = {
    "pipe": os.pipe,
    "terminal": pty.openpty,
    "socket": lambda: [each.detach() for each in socket.socketpair()],
}


@pytest.mark.parametrize("channel", CHANNELS)
def test_mail_flows_while_nobody_reads_the_log(hop, channel):
    ours, theirs = CHANNELS[channel]()
    os.set_blocking(ours, False)
    heard = bytearray()

    def read_on():
        with suppress(BlockingIOError):
            heard.extend(os.read(ours, 1 << 20))
        return heard

    port, metrics = free_port(), free_port()
    command = f"serve --workers 2 --listen 127.0.0.1:{port} --metrics 127.0.0.1:{metrics}".split()
    process = subprocess.Popen([SPAMNB, *command, "--forward", hop.address], stderr=theirs)
    try:
        wait_for(lambda: b"ready, with" in read_on())
        daemon, client = Daemon(process, None, port, metrics), Client(port)
        hop.script[b"."] = b"250 %b\r\n" % (b"long " * 90 + b"end")
        for _ in range(400):
            assert client.send(NOTE).startswith(b"250")
        dropped = daemon.metric("log_lines_dropped_total")
        assert 0 < dropped < 400
        notice = re.compile(rb"warning: (\d+) log lines were dropped")
        wait_for(lambda: sum(map(int, notice.findall(read_on()))) == dropped)
        assert heard.count(b'end"') == 400 - dropped
    finally:
        process.kill()
        process.wait()
        os.close(ours)
        os.close(theirs)


def test_a_hung_disk_costs_only_the_lines_that_find_no_room(capfd, monkeypatch):
    log, thawed, write, drops = Log(), threading.Event(), os.write, []
    log.on_drop = lambda: drops.append(1)
    log.stop_waiting()
    monkeypatch.setattr(os, "write", lambda *arguments: thawed.wait(30) and write(*arguments))
    for number in range(2 * MOST_WAITING_LINES):
        log(str(number))
    log.catch_up(0)
    assert capfd.readouterr().err == ""
    kept = 2 * MOST_WAITING_LINES - len(drops)
    assert kept - MOST_WAITING_LINES in (0, 1)
    thawed.set()
    # Not by capfd, which empties the file under the writer.
    wait_for(lambda: log.catch_up(0) or b"dropped" in os.pread(2, 1 << 20, 0))
    lines = [line.partition("spamnb: ")[2] for line in capfd.readouterr().err.splitlines()]
    assert lines == [*map(str, range(kept)), f"warning: {len(drops)} log lines were dropped"]


def test_repeats_are_summed_up_each_minute(capfd):
    log = Log()
    for number in range(500):
        log(f"again {number}", kind="it happened")
    log("something else")
    log.catch_up(float("inf"))
    log("once more", kind="it happened")
    lines = [line.partition("spamnb: ")[2] for line in capfd.readouterr().err.splitlines()]
    summary = "warning: 500 times in the last minute: it happened"
    assert lines[REPEATS_A_MINUTE:] == ["something else", summary, "once more"]


def test_a_crowd_beyond_the_limit_of_files_floods_no_log_and_stops_no_session(relay, hop):
    daemon = relay(preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (64, 64)))
    early, began = Client(daemon.port), time.monotonic()
    with ExitStack() as crowd:
        # Requests for metrics are no sessions, so these do use up all files.
        for port in (daemon.port, daemon.metrics_port):
            if port == daemon.metrics_port:
                daemon.wait_for_log("turned away by max_sessions")
                assert early.send().startswith(b"250")
            for _ in range(200):
                crowd.enter_context(closing(socket.create_connection(("127.0.0.1", port))))
        daemon.wait_for_log("Too many open files")
        assert early.say(b"NOOP").startswith(b"250")
        # Each listener tries again once a second, not once for every client that waits.
        tries = daemon.log.count("Too many open files")
        assert tries <= 2 * (1 + time.monotonic() - began)
    wait_for(lambda: daemon.metric("sessions") == 1)
    assert Client(daemon.port).send().startswith(b"250")
    assert len(daemon.log.splitlines()) < 40
