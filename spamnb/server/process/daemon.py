"""Starts the daemon: checks all that can be checked, says what it will do, and serves.

Whatever is wrong at the start raises SpamnbError, before any client is let in.
"""

import resource
import signal
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path

from spamnb.errors import InputError
from spamnb.policy.result import STARTER_NOTICE
from spamnb.server.addresses import MAILDIR, is_loopback, listening
from spamnb.server.config import Config
from spamnb.server.log import log
from spamnb.server.nexthop.maildir import prepare_maildir
from spamnb.server.process.signals import Signals
from spamnb.server.process.supervisor import Supervisor
from spamnb.server.process.worker import load_listener
from spamnb.server.session import SPARE_FILES
from spamnb.settings import Settings

SMALLEST_MAX_SIZE = 1000
NEED_RESTART = ("listen", "metrics", "workers", "socket_mode")


def serve(load_settings: Callable[[], Settings]) -> signal.Signals:
    """Serve until SIGTERM or SIGINT, and return which it was."""
    # A reload that is asked for during the start waits until there is something to reload.
    signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGHUP])
    config = Config.load(load_settings())
    log.stop_waiting()
    # What is imported before the fork, the workers share.
    for address in config.listen:
        load_listener(address.protocol)
    signals = Signals()
    with listening(config.listen, config.settings.socket_mode) as sockets:
        _prepare(config)
        for address in config.listen:
            log(f"listening on {address}")
        _announce(config)
        supervisor = Supervisor(config, sockets, signals, partial(_reload, load_settings))
        del config  # Else the first model would stay in memory after a reload.
        return supervisor.run()


def _reload(load_settings: Callable[[], Settings], old: Config) -> Config:
    settings = load_settings()
    kept = {name: getattr(old.settings, name) for name in NEED_RESTART}
    config = Config.load(replace(settings, **kept), old)
    _prepare(config)
    for name, value in kept.items():
        if getattr(settings, name) != value:
            log(f"warning: a change of {name} needs a restart")
    _announce(config)
    return config


def _prepare(config: Config) -> None:
    # Whoever wrote 25 meant megabytes, and all their mail would be bounced.
    if (size := config.settings.max_size) < SMALLEST_MAX_SIZE:
        raise InputError(f"max_size: hardly any mail fits in {size} bytes; did you mean {size}MiB?")
    forward = config.forward
    if forward and forward.protocol == MAILDIR:
        prepare_maildir(Path(forward.path))
    # A session has a socket to its client and one to the next hop.
    needed = 2 * config.settings.max_sessions + SPARE_FILES
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    if 0 <= hard < needed:
        log(f"warning: max_sessions may need {needed} open files, but the limit is {hard}")
        needed = hard
    if 0 <= soft < needed:
        with suppress(ValueError, OSError):
            resource.setrlimit(resource.RLIMIT_NOFILE, (needed, hard))


def _announce(config: Config) -> None:
    if config.forwards:
        log(f"forwarding to {config.forward}")
    log(f"model: {config.judge.scorer.location}")
    if config.judge.scorer.model_name == "starter":
        log(STARTER_NOTICE)
        if config.settings.reject_score is not None:
            log("warning: reject_score refuses nothing while the starter model answers")
    if config.networks:
        log(f"serving loopback and {', '.join(map(str, config.networks))}")
    elif not all(map(is_loopback, config.listen)):
        log("warning: only loopback clients are served; name others with --allow-from")
    if config.allows_everyone:
        log("warning: allow_from admits everyone: an open relay, if the next hop trusts this host")
