"""Finds the filter that spamnb replaces, and checks what is left of it and of its DKIM signing.

It reads the settings of rspamd and amavis where their packages keep them, and changes nothing.
"""

import re
from collections.abc import Iterator
from glob import glob
from pathlib import Path

from spamnb.settings import Settings
from spamnb.setup import system
from spamnb.setup.dovecot import Dovecot
from spamnb.setup.postfix import Postfix, Service
from spamnb.setup.probes import Finding, ok, warning

_SIGNS = {
    "rspamd": r"rspamd|:11332\b",
    "amavis": r"amavis|:10024\b",
    "SpamAssassin": r"spamass|spampd|\bspam[cd]\b",
    "MIMEDefang": r"mimedefang",
    "bogofilter": r"bogofilter",
    "DSPAM": r"dspam",
}
_RSPAMD = "/etc/rspamd/local.d/{0}", "/etc/rspamd/override.d/{0}"
_RSPAMD_KEYS = "/var/lib/rspamd/dkim/*.key"
_AMAVIS = "/usr/share/amavis/conf.d/*", "/etc/amavis/conf.d/*", "/etc/amavisd/amavisd.conf"
_SIGNING_MILTERS = {
    "opendkim": ("/etc/opendkim.conf", "/etc/opendkim/opendkim.conf"),
    "dkimpy": ("/etc/dkimpy-milter.conf", "/etc/dkimpy-milter/dkimpy-milter.conf"),
}
_SEE = "see docs/migrating.md"


def in_use(postfix: Postfix, site: Dovecot) -> str | None:
    """Another filter that the mail servers call, or else one that runs."""
    # A script's name follows its interpreter and that one's flags.
    running = (
        Path(word).name
        for *_, words in system.processes()
        for word in words[: 4 if "perl" in words[0] else 1]
    )
    called = (*postfix.filters(), *site.imap.values(), *site.lmtp.values())
    return next(iter(_filters_in(" ".join(called)) or _filters_in(" ".join(running))), None)


def advice(postfix: Postfix, settings: Settings, trial: bool) -> Iterator[Finding]:
    editor = f"editor {postfix.main} {postfix.master} && postfix reload"
    incoming = " ".join(_hooks(postfix, each, settings) for each in postfix.incoming)
    called = _filters_in(f"{incoming} {postfix.value('mailbox_command')}")
    judging = [name for name in called if name != "amavis" or _amavis_judges()]
    for name in () if trial else judging:
        detail = f"Postfix still has {name} judge incoming mail, which it may refuse or mark itself"
        yield warning("old filter", detail, f"{editor}  # take {name} off port 25: {_SEE}")

    # Without a submission port, users send through port 25.
    outgoing = [_hooks(postfix, each, settings) for each in postfix.submission] or [incoming]
    if any(map(_has_signing_milter, outgoing)):
        return
    signers = ["rspamd"] * _rspamd_signs() + ["amavis"] * _amavis_signs()
    working = [name for name in signers if name in _filters_in(" ".join(outgoing)) and _runs(name)]
    for name in working[:1] or signers[:1]:
        keep = (
            f"{editor}  # have only the submission ports call {name}, and keep it running: {_SEE}"
        )
        if not working:
            cause = "Postfix does not show it your users' mail" if _runs(name) else "it is stopped"
            detail = f"{name} has your DKIM keys, but {cause}, so mail goes out unsigned"
            yield warning("DKIM", detail, keep)
        elif name in judging:
            detail = f"{name} also signs your outgoing mail, which ends if you remove it"
            yield warning("DKIM", detail, keep)
        else:
            yield ok("DKIM", f"{name} is still there to sign your outgoing mail")


def _hooks(postfix: Postfix, service: Service, settings: Settings) -> str:
    content_filter = postfix.value("content_filter", service)
    proxy = postfix.value("smtpd_proxy_filter", service)
    text = " ".join(
        (postfix.milters(service), proxy, content_filter, postfix.command_of(content_filter))
    )
    # spamnb may have taken over the old filter's port.
    for port in re.findall(r":\d+\b", " ".join(settings.listen)):
        text = re.sub(rf"{port}\b", "", text)
    return text


def _filters_in(hooks: str) -> list[str]:
    found = [name for name, sign in _SIGNS.items() if re.search(sign, hooks.lower())]
    proxy = _settings(*(each.format("worker-proxy.inc") for each in _RSPAMD))
    moved = any(
        re.search(rf"{port}\b", hooks) for port in re.findall(r"bind_socket.*(:\d+)", proxy)
    )
    return list(dict.fromkeys(found + ["rspamd"] * moved))


def _settings(*patterns: str) -> str:
    """The files in the order of their reading, without comments."""
    files = (Path(name) for pattern in patterns for name in sorted(glob(pattern)))
    text = "\n".join(system.read_text(file) or "" for file in files if file.is_file())
    return re.sub(r"#.*", "", text)


def _last(pattern: str, text: str) -> str:
    return str(["", *re.findall(pattern, text)][-1])


def _rspamd_signs() -> bool:
    """It signs by default, once there is a key."""
    text = _settings(*(each.format("dkim_signing.conf") for each in _RSPAMD))
    if not system.is_installed("rspamd") or re.search(r"\benabled\W+(false|no|off)\b", text):
        return False
    return bool(
        glob(_RSPAMD_KEYS) or re.search(r"\b(path|path_map|key_table|use_redis\W+true)\b", text)
    )


def _amavis_signs() -> bool:
    text = _settings(*_AMAVIS)
    is_installed = system.is_installed("amavisd") or system.is_installed("amavisd-new")
    is_on = _last(r"enable_dkim_signing\W+(\d)", text) == "1"
    return is_installed and is_on and "dkim_key" in text


def _amavis_judges() -> bool:
    """A site may keep it only for viruses or for signing."""
    return _last(r"@bypass_spam_checks_maps\s*=\s*\(\s*(.)", _settings(*_AMAVIS)) != "1"


def _has_signing_milter(hooks: str) -> bool:
    for name, files in _SIGNING_MILTERS.items():
        values = dict(re.findall(r"(?m)^\s*(\w+)[ \t]+(\S+)", _settings(*files).lower()))
        port = re.match(r"inet6?:(\d+)", values.get("socket", ""))
        has_key = any(key.startswith(("keyfile", "keytable")) for key in values)
        is_called = re.search(rf"{name}|:{port[1]}\b" if port else name, hooks)
        if is_called and has_key and "s" in values.get("mode", "s"):
            return True
    return False


def _runs(name: str) -> bool:
    """Both rename their processes, as in `rspamd: main process`."""
    return any(name in words[0] for *_, words in system.processes())
