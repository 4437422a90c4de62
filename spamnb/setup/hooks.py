"""Checks that Postfix and Dovecot call spamnb, whether `setup` or the postmaster wired them."""

import os
import re
import shlex
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from spamnb.server.addresses import Address
from spamnb.settings import Settings
from spamnb.setup import checkers, dovecot, postfix, probes, sieve, system, units
from spamnb.setup.changes import Record
from spamnb.setup.dovecot import Dovecot, Values
from spamnb.setup.postfix import Postfix, Service
from spamnb.setup.probes import Finding, failed, ok, warning
from spamnb.setup.system import ACCOUNT, StepError

SETUP = "spamnb setup"


def restart_command(server: str) -> str:
    if system.has_systemd():
        return f"systemctl restart {server}"
    return "doveadm reload || dovecot" if server == "dovecot" else "postfix reload || postfix start"


def _cannot_look(name: str, program: str) -> Finding | None:
    if not system.is_installed(program):
        return warning(name, f"{name} is not installed here, so it was not checked")
    if os.geteuid() != 0:
        return failed(name, f"only root can check {name}", "sudo spamnb doctor")
    return None


def postfix_hooks(settings: Settings, listeners: list[Address]) -> Iterator[Finding]:
    if finding := _cannot_look("Postfix", "postconf"):
        yield finding
        return
    try:
        site = Postfix()
    except StepError as error:
        yield failed("Postfix", str(error), "editor /etc/postfix/main.cf /etc/postfix/master.cf")
        return
    if not postfix.is_running():
        yield failed("Postfix", "it is not running", restart_command("postfix"))
    # Setup knows only the routes that begin with the milter.
    is_milter = settings.per_mailbox or all(
        address.protocol not in ("smtp", "lmtp") for address in listeners
    )
    mend = SETUP if is_milter else f"editor {site.master}  # as docs/recipes.md says"
    routes = [_route(site, service, listeners) for service in site.incoming]
    if routes and all(routes):
        yield ok("Postfix", f"port 25 calls spamnb {routes[0]}")
    elif any(address.protocol == "spamd" for address in listeners):
        yield warning("Postfix", "port 25 does not call spamnb, so a spamd client must")
    else:
        places = ", ".join(map(str, listeners))
        yield failed("Postfix", f"port 25 does not call spamnb at {places}", mend)
    if settings.per_mailbox:
        yield _delivery(site, listeners)
    for service in site.submission:
        if not _route(site, service, listeners):
            detail = f"spamnb does not see what users send by {service.name}, and may flag replies"
            yield warning("Postfix", detail, mend)
    if system.is_installed("doveconf") and not site.delivers_to_dovecot():
        detail = "it does not deliver through Dovecot's LMTP or LDA, so Sieve may file no spam"
        yield warning("Postfix", detail, f"editor {site.main}  # as docs/recipes.md says")
    yield from _limits(site, settings)


def _delivery(site: Postfix, listeners: list[Address]) -> Finding:
    ways = [way for way in map(site.value, postfix.DELIVERIES) if site.command_of(way)]
    for address in listeners:
        if address.protocol == "lmtp" and any(re.search(_place(address), way) for way in ways):
            return ok("Postfix", "it delivers through spamnb, so each mailbox gets its own verdict")
    detail = "it does not deliver through spamnb, so no mailbox gets its own verdict"
    return failed("Postfix", detail, SETUP)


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


def dovecot_hooks(settings: Settings, record: Record | None, can_teach: bool) -> Iterator[Finding]:
    if finding := _cannot_look("Dovecot", "doveconf"):
        yield finding
        return
    try:
        site = Dovecot()
    except StepError as error:
        named = re.search(r"file (/\S+) line", str(error))
        file = shlex.quote(named[1]) if named else "/etc/dovecot/dovecot.conf"
        yield failed("Dovecot", str(error), f"editor {file}")
        return
    if not dovecot.is_running():
        yield failed("Dovecot", "it is not running", restart_command("dovecot"))
    if record and record.trial:
        yield ok("Dovecot", "this is a trial, so spam is not filed")
    else:
        yield _junk(site, settings, _reinstall(record, "junk"))
    if can_teach:
        yield from _learning(site, record)
    # The mail of a Dovecot that cannot be asked is not looked at.
    with suppress(StepError, OSError):
        roots = dovecot.survey_accounts(site).roots
        yield from checkers.advice(checkers.newest_heads(roots), settings)


def _reinstall(record: Record | None, part: str) -> str:
    """Setup keeps a file that the site has edited, so such a file must make way first."""
    paths = [each for each in record.changes if record.is_edited(each)] if record else []
    names = [shlex.quote(str(path)) for path in paths if part in path.name]
    return " && ".join([*(f"mv {name} {name}.edited" for name in names), SETUP])


def _scripts(values: Values) -> list[Path]:
    """The site's own Sieve scripts, which run for every user."""
    named = (value for key, value in values.items() if "sieve" in " ".join(key))
    paths = (Path(value.removeprefix("file:").partition(";")[0]) for value in named)
    absolute = [path for path in paths if path.is_absolute()]
    return [file for path in absolute for file in (path, *path.glob("*.sieve")) if file.is_file()]


def _junk(site: Dovecot, settings: Settings, mend: str) -> Finding:
    header = re.compile(rf'(?im)^[^#\n]*"{re.escape(settings.header_prefix)}-(Flag|Level|Status)"')
    for values in (site.lmtp, site.lda):
        if "sieve" in values.words("mail_plugins"):
            for script in _scripts(values):
                if header.search(system.read_text(script) or ""):
                    return ok("Dovecot", f"{script} files spam")
    detail = f"no Sieve script files mail by {settings.header_prefix}-Flag, so spam stays in view"
    return failed("Dovecot", detail, mend)


def _learning(site: Dovecot, record: Record | None) -> Iterator[Finding]:
    mend = _reinstall(record, "learn")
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
        yield _hook(site, mend)
    elif expected:
        yield failed("learning", "Dovecot does not run the hook that setup installed", mend)
    if watching:
        yield ok("learning", "`train --watch` follows the mailboxes")
    elif not (hooked or expected):
        detail = "neither Dovecot's hook nor `train --watch` passes on what users move"
        yield failed("learning", detail, start or mend)
    elif start:
        yield warning("learning", "spamnb-watch is not running, so only moves are learned", start)


def _hook(site: Dovecot, mend: str) -> Finding:
    """Run the hook with the rights that Dovecot gives it, on a message that it does not keep."""
    hook = Path(site.imap.text("sieve_pipe_bin_dir"), sieve.HOOK)
    service = system.account()
    if not service or {ACCOUNT, str(service.pw_gid)}.isdisjoint(
        site.imap.words("mail_access_groups")
    ):
        return failed("learning", f"mail_access_groups lacks {ACCOUNT}, so the hook fails", mend)
    # The released hook ignores further arguments, and would learn the test message.
    if '"$@"' not in (system.read_text(hook) or '"$@"'):
        return warning("learning", f"{hook} is too old to be tried: see docs/recipes.md")
    try:
        message = probes.TEST_MESSAGE.decode()
        rights = system.as_stranger(service.pw_gid)
        system.run(hook, "spam", "doctor", "--dry-run", stdin=message, **rights)
    except StepError as error:
        return failed("learning", f"Dovecot's hook does not work: {error}", mend)
    return ok("learning", f"Dovecot passes each move to {hook}")
