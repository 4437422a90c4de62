"""Checks spamnb itself: its config, model and daemons. It changes nothing and delivers no mail."""

import asyncio
import os
import shlex
import stat
import time
from collections.abc import Generator, Iterator, Mapping
from itertools import zip_longest
from pathlib import Path

from spamnb.errors import (
    ForeignDataError,
    InputError,
    ModelError,
    NotAllowedError,
    SpamnbError,
    TemporaryError,
)
from spamnb.filter import list_problems, open_verifier
from spamnb.history.search import History, Query
from spamnb.learning.status import Report, report_on
from spamnb.mail.envelope import Envelope
from spamnb.policy.result import Verdict
from spamnb.policy.rulebook import Rulebook
from spamnb.server.addresses import MAILDIR, PROTOCOLS, Address, parse_address
from spamnb.server.config import Config
from spamnb.settings import SYSTEM_CONFIG, Settings, find_config, load_settings, user_config
from spamnb.setup import digest, hooks, mends, moving, office, probes, suffix_list, system, units
from spamnb.setup.changes import Record
from spamnb.setup.probes import Finding, failed, ok, warning
from spamnb.setup.system import ACCOUNT, STATE
from spamnb.store.handle import Store, is_url
from spamnb.store.history import HISTORY
from spamnb.store.migrate import MODEL
from spamnb.store.site_data import SITE_DATA

QUIET_DAYS = 14
_DAY = 24 * 60 * 60


def examine(flags: Mapping[str, object], named_config: str | None) -> Iterator[Finding]:
    record = Record.load() if os.geteuid() == 0 else None
    # The service's file, and not one that root happens to have.
    services = Path(record.config) if record else SYSTEM_CONFIG
    path = find_config(named_config or (str(services) if record or services.exists() else None))
    setup = mends.Setup(path or services)
    yield from map(setup.checked, _findings(flags, record, setup, services))


def _findings(
    flags: Mapping[str, object], record: Record | None, setup: mends.Setup, services: Path
) -> Iterator[Finding]:
    if not (path := setup.config).exists():
        mend = setup.or_else(mends.copy("spamnb.toml", path, {}))
        yield failed("config", f"there is no config file {path}", mend)
        return
    try:
        settings = load_settings(flags, path)
        listeners = [parse_address(text, "listen", PROTOCOLS) for text in settings.listen]
    except InputError as error:
        yield failed("config", str(error), _correct(path))
        return
    yield from _config(path, path == services)
    report = yield from _model(settings, path)
    if report and (file := Store(settings.model_location).file_of(MODEL)):
        yield _permissions(Path(file).absolute())
    damaged = list(_beside_the_model(settings)) if report else []
    yield from damaged
    restart = units.restart_command(path)
    answering = []
    for address in listeners:
        yield (finding := _listener(address, restart))
        answering += [address] if finding.status == "ok" else []
    if report:
        # The service reports damaged site data too, but not how to mend it.
        named = {finding.detail for finding in damaged}
        relayed = _relay(settings, path, answering, restart)
        yield from (finding for finding in relayed if finding.detail not in named)
    yield from _resolver(settings, path)
    yield from _dns_lists(settings, path)
    yield from hooks.postfix_hooks(settings, listeners, record, setup)
    yield from hooks.dovecot_hooks(settings, record, setup, can_teach=bool(report))
    yield from office.examine(settings, trial=bool(record and record.trial))
    if report:
        set_up = bool(record and not record.trial)
        yield from moving.examine(settings, set_up)
        yield from digest.examine(settings, set_up)
    yield suffix_list.age()
    if report:
        yield from _lessons(report)


def _quoted(path: object) -> str:
    return shlex.quote(str(path))


def _correct(config: Path) -> str:
    return mends.edit_config(config, "correct that setting, or delete it")


def _config(path: Path, is_the_services: bool) -> Iterator[Finding]:
    if is_the_services and not system.service_can("-r", path):
        mend = f"chgrp {ACCOUNT} {_quoted(path)} && chmod g+r {_quoted(path)}"
        yield failed("config", f"the account {ACCOUNT} cannot read {path}", mend)
    else:
        yield ok("config", str(path))
    if is_the_services and user_config().exists():
        own = _quoted(user_config())
        detail = f"your own commands read {own}, and not the service's file"
        yield warning("config", detail, f"mv {own} {own}.unused")


def _model(settings: Settings, config: Path) -> Generator[Finding, None, Report | None]:
    try:
        report = report_on(settings)
    except SpamnbError as error:
        yield _unusable_model(error, settings, config)
        return None
    model = report.model
    if model.ready:
        yield ok("model", f"{report.location} has {model.ham:,} ham and {model.spam:,} spam")
    else:
        detail = f"the starter model answers, until {report.location} has {model.missing}"
        yield warning("model", detail, f"spamnb train {units.mailbox_options()}")
    return report


def _unusable_model(error: SpamnbError, settings: Settings, config: Path) -> Finding:
    place = settings.model_location
    if isinstance(error, TemporaryError):
        if is_url(place):
            return failed("model", str(error), hooks.restart_command("redis-server"))
        return failed("model", f"{error}. Look for a full disk, or a long `spamnb train`", None)
    if isinstance(error, NotAllowedError) and not is_url(place) and os.geteuid() != 0:
        return failed("model", str(error), "sudo spamnb doctor")
    if isinstance(error, ForeignDataError) and not is_url(place):
        # Neither `copy` nor `train` replaces a file that they do not recognize.
        return failed("model", str(error), _move_away(place, "run spamnb doctor again"))
    return failed("model", str(error), _restore(settings, config))


def _restore(settings: Settings, config: Path, afresh: str = "") -> str:
    place, mailboxes = settings.model_location, units.mailbox_options()
    afresh = afresh or f"spamnb train --rebuild --config {_quoted(config)} {mailboxes}"
    target = "REDIS-URL" if is_url(place) else _quoted(place)
    return f"spamnb copy --force BACKUP {target}  # or, with no backup: {afresh}"


def _move_away(file: str, then: str) -> str:
    return f"mv {_quoted(file)} {_quoted(f'{file}.damaged')}  # then {then}"


def _beside_the_model(settings: Settings) -> Iterator[Finding]:
    """Mail flows on without the rules and the history, so their loss is easily missed."""

    def newest() -> object:
        return next(History(settings).search(Query()), None)

    for kind, read, then in (
        (SITE_DATA, Rulebook(settings).entries, "restore a backup, or add rules again"),
        (HISTORY, newest, "a new one starts by itself"),
    ):
        file = Store(settings.model_location).file_of(kind)
        try:
            read()
        except TemporaryError as error:
            yield warning(kind.name, str(error))
        except ModelError as error:
            # Only its owner may read a history. `permissions` names what the service cannot use.
            if not (file and isinstance(error, NotAllowedError)):
                mend = _move_away(file, then) if file else "spamnb copy --force BACKUP REDIS-URL"
                yield failed(kind.name, str(error), mend)


def _permissions(model: Path) -> Finding:
    """The service and the group may write the model and what lies beside it, and nobody else."""
    folder, files = model.parent, system.shared_files(model)
    paths = [folder, *files]
    if folder == STATE and system.account():
        # SQLite's own files come and go, and take their mode from their database.
        lasting = " ".join(_quoted(path) for path in files if "-" not in path.suffix)
        mend = f"chown -hR {ACCOUNT}:{ACCOUNT} {STATE} && chmod 2770 {STATE} && chmod 660 {lasting}"
        who = f"the account and the group {ACCOUNT}"
        closed = [path for path in paths if not system.service_can("-w", path) and path.exists()]
    else:
        mend = f"chmod u+w,o-w {' '.join(map(_quoted, paths))}"
        who = "you"
        closed = [path for path in paths if not os.access(path, os.W_OK) and path.exists()]
    if closed:
        return failed("permissions", f"{who} cannot write {closed[0]}", mend)
    for path in paths:
        if path.exists() and path.stat().st_mode & (stat.S_IWOTH | stat.S_ISVTX) == stat.S_IWOTH:
            return failed("permissions", f"every account on this host can write {path}", mend)
    public = [path for path in files if path.exists() and path.stat().st_mode & stat.S_IROTH]
    if public and all(path.stat().st_mode & stat.S_IXOTH for path in model.resolve().parents):
        detail = f"every account can read {public[0]}; give those that need it the file's group"
        return warning("permissions", detail, f"chmod o-r {' '.join(map(_quoted, public))}")
    return ok("permissions", f"{who} can write the model")


def _listener(address: Address, restart: str) -> Finding:
    try:
        probes.greet(address)
    except OSError as error:
        return failed("listener", f"{address} does not answer: {_cause(error)}", restart)
    return ok("listener", f"{address} answers")


def _cause(error: OSError) -> str:
    return error.strerror or str(error)


def _relay(
    settings: Settings, path: Path, answering: list[Address], restart: str
) -> Iterator[Finding]:
    try:
        config = Config.load(settings)
    except SpamnbError as error:
        yield failed("config", str(error), _correct(path))
        return
    if config.forward:
        yield _next_hop(config.forward)
    if answering:
        yield from _health(settings, path, restart)
        yield _gtube(config, answering, restart)


def _next_hop(address: Address) -> Finding:
    if address.protocol == MAILDIR:
        if os.access(Path(address.path, "new"), os.W_OK):
            return ok("next hop", f"{address} can be written")
        owner = ["-o", ACCOUNT, "-g", ACCOUNT] if os.geteuid() == 0 and system.account() else []
        parts = (os.path.join(address.path, part) for part in ("cur", "new", "tmp"))
        mend = shlex.join(["install", "-d", *owner, address.path, *parts])
        return failed("next hop", f"{address} is no Maildir that can be written", mend)
    try:
        probes.greet(address)
    except OSError as error:
        server = "dovecot" if address.protocol == "lmtp" else "postfix"
        detail = f"{address} does not answer: {_cause(error)}"
        return failed("next hop", detail, hooks.restart_command(server))
    return ok("next hop", f"{address} answers")


def _resolver(settings: Settings, path: Path) -> Iterator[Finding]:
    try:
        verifier = open_verifier(settings)
    except InputError:
        # `_relay` reports it as a fault of the config.
        return
    if verifier and (problem := asyncio.run(verifier.probe())):
        yield failed("resolver", problem, _mend_resolver(path))
    elif verifier:
        yield ok("resolver", f"{settings.resolver or 'that of the system'} answers")


def _dns_lists(settings: Settings, path: Path) -> Iterator[Finding]:
    try:
        problems = list_problems(settings)
    except InputError:
        # `_relay` reports it as a fault of the config.
        return
    for name, _, _ in settings.dns_lists:
        if name not in problems:
            yield ok("DNS list", f"{name} passes both of its tests")
            continue
        key = ", check spamhaus_key" if name.startswith("spamhaus") else ""
        advice = f"set resolver to one of your own{key}, or take the list out of dns_list"
        yield failed("DNS list", problems[name], mends.edit_config(path, advice))
    if settings.has_list_key and path.stat().st_mode & stat.S_IROTH:
        mend = f"chgrp {ACCOUNT} {_quoted(path)} && chmod 640 {_quoted(path)}"
        yield warning("DNS list", f"every account can read {path}, and any key in it", mend)


def _mend_resolver(path: Path) -> str:
    return mends.edit_config(path, "set resolver to a DNS server that works, or start this one")


def _health(settings: Settings, path: Path, restart: str) -> Iterator[Finding]:
    if not settings.metrics:
        return
    try:
        health = probes.health(parse_address(settings.metrics, "metrics", ("http",)))
    except OSError as error:
        yield failed("health", f"{settings.metrics} does not answer: {_cause(error)}", restart)
        return
    # A restart would throw away the last good model and rules, which the service still holds.
    by_cause = {
        "model": _restore(settings, path),
        "site_data": _restore(settings, path, restart),
        "outgoing": "spamnb user unlock ADDRESS  # once its password is changed",
        "resolver": _mend_resolver(path),
    }
    # A service that was not restarted after an upgrade names no causes.
    for problem, cause in zip_longest(health.get("problems", ()), health.get("causes", ())):
        if cause != "next_hop":
            yield failed("health", str(problem), by_cause.get(cause, restart))
    if not health.get("problems"):
        yield ok("health", "the service reports no problem")


def _gtube(config: Config, answering: list[Address], restart: str) -> Finding:
    asked = [address for address in answering if address.protocol in ("milter", "spamd")]
    try:
        # A proxy would pass the message on, so its settings and model are tried here instead.
        if asked:
            flagged = all(map(probes.flags_gtube, asked))
        else:
            # A user's mail is not verified, so this waits for no DNS.
            result = config.judge.judge(probes.TEST_MESSAGE, Envelope(user="doctor"))
            flagged = result.verdict is Verdict.SPAM
        problem = "was not flagged"
    except OSError as error:
        flagged, problem = False, f"got no verdict: {_cause(error)}"
    if not flagged:
        return failed("GTUBE", f"the test message {problem}", restart)
    return ok("GTUBE", f"{asked[0] if asked else 'this model'} flags the test message")


def _lessons(report: Report) -> Iterator[Finding]:
    for hold in report.model.holds:
        undo = f"spamnb lessons undo --held --account={_quoted(hold.account)}"
        yield warning("lessons", hold.advice, f"{undo}  # if it was a slip")
    last = max(report.last_taught.values(), default=None)
    if last is None or time.time() - last > QUIET_DAYS * _DAY:
        detail = f"none has arrived in {QUIET_DAYS} days: move a spam into Junk, and look again"
        yield warning("lessons", detail)
    else:
        yield ok("lessons", f"the last came at {time.strftime('%F %R', time.localtime(last))}")
