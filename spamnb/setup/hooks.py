"""Checks that Postfix and Dovecot call spamnb, whether `setup` or the postmaster wired them."""

import os
import re
import shlex
import sys
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from spamnb.server.addresses import Address
from spamnb.settings import SYSTEM_CONFIG, Settings
from spamnb.setup import checkers, dovecot, mends, postfix, probes, sieve, system, units
from spamnb.setup.changes import Record
from spamnb.setup.dovecot import Dovecot, Values
from spamnb.setup.mends import SETUP, Setup
from spamnb.setup.postfix import Postfix, Service
from spamnb.setup.probes import Finding, failed, ok, warning
from spamnb.setup.recipes import USUAL_MILTER_PORT, USUAL_PROGRAM
from spamnb.setup.system import ACCOUNT, StepError

_CORRECT = "correct that line, or delete it"


def restart_command(server: str) -> str:
    if system.has_systemd():
        return f"systemctl restart {server}"
    own = {"dovecot": "doveadm reload || dovecot", "postfix": "postfix reload || postfix start"}
    return own.get(server, f"service {server} restart")


def _cannot_look(name: str, program: str) -> Finding | None:
    if not system.is_installed(program):
        return warning(name, f"{name} is not installed here, so it was not checked")
    if os.geteuid() != 0:
        return failed(name, f"only root can check {name}", "sudo spamnb doctor")
    return None


def postfix_hooks(
    settings: Settings, listeners: list[Address], record: Record | None, setup: Setup
) -> Iterator[Finding]:
    if finding := _cannot_look("Postfix", "postconf"):
        yield finding
        return
    try:
        site = Postfix()
    except StepError as error:
        file = f"/etc/postfix/{'master' if 'master.cf' in str(error) else 'main'}.cf"
        yield failed("Postfix", str(error), mends.edit(file, _CORRECT))
        return
    if not postfix.is_running():
        yield failed("Postfix", "it is not running", restart_command("postfix"))
    yield _port_25(site, listeners, setup)
    if settings.per_mailbox:
        yield _delivery(site, listeners, setup)
    elif record and setup.would_judge_per_mailbox:
        detail = "the readers of a message share one verdict, until setup is run again"
        yield warning("Postfix", detail, setup.or_else(SETUP))
    for service in site.submission:
        if not _route(site, service, listeners):
            detail = f"spamnb does not see what users send by {service.name}, and may flag replies"
            mend = setup.or_else(_add_milter(site, [service], listeners, setup.config))
            yield warning("Postfix", detail, mend)
    if system.is_installed("doveconf") and not site.delivers_to_dovecot():
        detail = "it does not deliver through Dovecot's LMTP or LDA, so Sieve may file no spam"
        way = "virtual_transport or mailbox_transport = lmtp:unix:private/dovecot-lmtp"
        yield warning("Postfix", detail, mends.edit(site.main, way, "postfix reload"))
    yield from _limits(site, settings)


def _port_25(site: Postfix, listeners: list[Address], setup: Setup) -> Finding:
    if not (routes := {each: _route(site, each, listeners) for each in site.incoming}):
        mend = "postconf -M 'smtp/inet=smtp inet n - y - - smtpd' && postfix reload"
        return failed("Postfix", "it takes no mail on port 25", mend)
    if not (deaf := [service for service, route in routes.items() if not route]):
        return ok("Postfix", f"port 25 calls spamnb {routes[site.incoming[0]]}")
    if any(address.protocol == "spamd" for address in listeners):
        return warning("Postfix", "port 25 does not call spamnb, so a spamd client must")
    detail = f"port 25 does not call spamnb at {', '.join(map(str, listeners))}"
    return failed(
        "Postfix", detail, setup.or_else(_add_milter(site, deaf, listeners, setup.config))
    )


def _add_milter(
    site: Postfix, services: list[Service], listeners: list[Address], config: Path
) -> str:
    """The command that puts our milter after the others of these services."""
    ports = [
        each.port for each in listeners if (each.protocol, each.host) == ("milter", "127.0.0.1")
    ]
    ours, words = f"inet:127.0.0.1:{next(iter(ports), USUAL_MILTER_PORT)}", ["postconf", "-P"]
    for service in services:
        # Users can still send while spamnb is down.
        milter = f"{{{ours},default_action=accept}}" if service in site.submission else ours
        theirs = site.value("smtpd_milters", service).replace(",", " ").split()
        words.append(f"{service.name}/smtpd_milters={','.join([*theirs, milter])}")
        options = site.value("receive_override_options", service).replace(",", " ").split()
        if "no_milters" in options:
            rest = ",".join(each for each in options if each != "no_milters")
            words.append(f"{service.name}/receive_override_options={rest}")
    command = f"{shlex.join(words)} && postfix reload"
    if ports:
        return command
    listen = f'add "milter://127.0.0.1:{USUAL_MILTER_PORT}" to listen'
    return mends.edit(config, listen, f"{{ {command}; {_ended(units.restart_command(config))} }}")


def _ended(command: str) -> str:
    return command if command.endswith("&") else f"{command};"


def _delivery(site: Postfix, listeners: list[Address], setup: Setup) -> Finding:
    ways = [way for way in map(site.value, postfix.DELIVERIES) if site.command_of(way)]
    for address in listeners:
        if address.protocol == "lmtp" and any(re.search(_place(address), way) for way in ways):
            return ok("Postfix", "it delivers through spamnb, so each mailbox gets its own verdict")
    detail = "it does not deliver through spamnb, so no mailbox gets its own verdict"
    by_hand = mends.edit_config(setup.config, "per_mailbox = false")
    return failed("Postfix", detail, setup.or_else(by_hand))


def _place(address: Address) -> str:
    """The pattern of a listener in Postfix's settings."""
    return re.escape(os.path.basename(address.path)) or rf":{address.port}\b"


def _limits(site: Postfix, settings: Settings) -> Iterator[Finding]:
    # The site's own content filter does not lead to us.
    to_lmtp = (settings.forward or "").startswith("lmtp") and not settings.per_mailbox
    for service in site.incoming if to_lmtp else ():
        transport = site.value("content_filter", service).partition(":")[0]
        limit = f"{transport}_destination_recipient_limit"
        if site.command_of(transport).split()[:1] == ["smtp"] and site.value(limit) != "1":
            detail = "with SMTP in and LMTP out, all but a message's first recipient are deferred"
            yield failed("Postfix", detail, f"postconf -e {limit}=1 && postfix reload")
    limits = [site.value("message_size_limit", service) for service in site.incoming]
    if any(limit.isdigit() and int(limit) > settings.max_size for limit in limits):
        mend = f"postconf -e message_size_limit={settings.max_size} && postfix reload"
        yield failed("Postfix", "it accepts mail above max_size, which spamnb refuses", mend)


def _route(site: Postfix, service: Service, listeners: list[Address]) -> str | None:
    """How the service reaches one of the listeners, in words."""
    content_filter = site.value("content_filter", service)
    routes = {
        "as a milter": site.milters(service),
        "before the queue": site.value("smtpd_proxy_filter", service),
        "after the queue": content_filter if site.command_of(content_filter) else "",
    }
    for address in listeners:
        place = _place(address)
        for route, value in routes.items():
            if (route == "as a milter") == (address.protocol == "milter") and re.search(
                place, value
            ):
                return route
    return None


def dovecot_hooks(
    settings: Settings, record: Record | None, setup: Setup, can_teach: bool
) -> Iterator[Finding]:
    if finding := _cannot_look("Dovecot", "doveconf"):
        yield finding
        return
    try:
        site = Dovecot()
    except StepError as error:
        named = re.search(r"file (/\S+) line", str(error))
        file = named[1] if named else "/etc/dovecot/dovecot.conf"
        yield failed("Dovecot", str(error), mends.edit(file, _CORRECT))
        return
    if not dovecot.is_running():
        yield failed("Dovecot", "it is not running", restart_command("dovecot"))
    if record and record.trial:
        yield ok("Dovecot", "this is a trial, so spam is not filed")
    else:
        yield _junk(site, settings, setup)
    if can_teach:
        yield from _learning(site, record, setup)
    # The mail of a Dovecot that cannot be asked is not looked at.
    with suppress(StepError, OSError):
        roots = dovecot.survey_accounts(site).roots
        yield from checkers.advice(checkers.newest_heads(roots), settings, setup.config)


def _scripts(values: Values) -> list[Path]:
    """The site's own Sieve scripts, which run for every user."""
    named = (value for key, value in values.items() if "sieve" in " ".join(key))
    paths = (Path(value.removeprefix("file:").partition(";")[0]) for value in named)
    absolute = [path for path in paths if path.is_absolute()]
    return [file for path in absolute for file in (path, *path.glob("*.sieve")) if file.is_file()]


def _junk(site: Dovecot, settings: Settings, setup: Setup) -> Finding:
    header = re.compile(rf'(?im)^[^#\n]*"{re.escape(settings.header_prefix)}-(Flag|Level|Status)"')
    for values in (site.lmtp, site.lda):
        if "sieve" in values.words("mail_plugins"):
            for script in _scripts(values):
                if not header.search(system.read_text(script) or ""):
                    continue
                # Where the site runs a script of its own is its choice.
                if script == site.folder / sieve.JUNK_SCRIPT and _runs_last(values, script):
                    detail = f"{script} runs after users' own rules, which may redirect spam"
                    return warning("Dovecot", detail, _install_junk(site, settings, setup))
                return ok("Dovecot", f"{script} files spam")
    detail = f"no Sieve script files mail by {settings.header_prefix}-Flag, so spam stays in view"
    return failed("Dovecot", detail, _install_junk(site, settings, setup))


def _runs_last(values: Values, script: Path) -> bool:
    """2.3 says so in the name of the setting, and 2.4 in the type of its section."""
    return {True} == {
        key[-1].startswith("sieve_after") or values.get((*key[:-1], "type")) == "after"
        for key, value in values.items()
        if value == str(script)
    }


def _install_junk(site: Dovecot, settings: Settings, setup: Setup) -> str:
    script, name = site.folder / sieve.JUNK_SCRIPT, "95-spamnb-junk.conf"
    slot = {"sieve_before ": f"{sieve.free_slot(site)} "}
    by_hand = (
        mends.copy(f"dovecot/{script.name}", script, {"X-Spam-": f"{settings.header_prefix}-"}),
        mends.copy(f"dovecot/{site.version}/{name}", site.config.parent / "conf.d" / name, slot),
        f"sievec -c {site.config} {script} && doveadm reload",
    )
    return setup.or_else(" && ".join(by_hand), "junk")


def _learning(site: Dovecot, record: Record | None, setup: Setup) -> Iterator[Finding]:
    written = record.changes.values() if record else ()
    expected = any(change.after and change.path.name == sieve.HOOK for change in written)
    scripts = (system.read_text(script) or "" for script in _scripts(site.imap))
    called = any(sieve.HOOK in text for text in scripts)
    hooked = called and "imap_sieve" in site.imap.words("mail_plugins")
    watching = any(
        {"train", "--watch"} <= set(words) and "spamnb" in " ".join(words)
        for *_, words in system.processes()
    )
    start = units.start_command(units.WATCH)
    if hooked:
        yield _hook(site, setup)
    elif expected:
        detail = "Dovecot does not run the hook that setup installed"
        yield failed("learning", detail, setup.or_else(SETUP, "learn"))
    if watching:
        yield ok("learning", "`train --watch` follows the mailboxes")
    elif not (hooked or expected):
        detail = "neither Dovecot's hook nor `train --watch` passes on what users move"
        yield failed(
            "learning", detail, start or setup.or_else(_watch(site, setup.config), "learn")
        )
    elif start:
        yield warning("learning", "spamnb-watch is not running, so only moves are learned", start)


def _watch(site: Dovecot, config: Path) -> str:
    mailboxes = (f"--mailbox={root}" for root in dovecot.survey_accounts(site).roots or ["FOLDER"])
    command = shlex.join(["spamnb", "train", "--watch", f"--config={config}", *mailboxes])
    return f"{command} &  # docs/recipes.md makes a service of it"


def _hook(site: Dovecot, setup: Setup) -> Finding:
    """Run the hook with the rights that Dovecot gives it, on a message that it does not keep."""
    hook = Path(site.imap.text("sieve_pipe_bin_dir"), sieve.HOOK)
    service = system.account()
    if not service or {ACCOUNT, str(service.pw_gid)}.isdisjoint(
        site.imap.words("mail_access_groups")
    ):
        files = [*site.copied, site.config]
        file = next((each for each in files if "learn" in each.name), site.config)
        by_hand = mends.edit(file, f"add {ACCOUNT} to mail_access_groups", "doveadm reload")
        mend = setup.or_else(by_hand, "learn")
        return failed("learning", f"mail_access_groups lacks {ACCOUNT}, so the hook fails", mend)
    paths = {USUAL_PROGRAM: os.path.abspath(sys.argv[0]), str(SYSTEM_CONFIG): setup.config}
    anew = mends.copy(f"dovecot/{sieve.HOOK}", hook, paths, "755")
    # The released hook ignores further arguments, and would learn the test message.
    if '"$@"' not in (system.read_text(hook) or '"$@"'):
        return warning("learning", f"{hook} is too old to be tried", setup.or_else(anew, "learn"))
    try:
        message = probes.TEST_MESSAGE.decode()
        rights = system.as_stranger(service.pw_gid)
        system.run(hook, "spam", "doctor", "--dry-run", stdin=message, **rights)
    except StepError as error:
        return failed(
            "learning", f"Dovecot's hook does not work: {error}", setup.or_else(anew, "learn")
        )
    return ok("learning", f"Dovecot passes each move to {hook}")
