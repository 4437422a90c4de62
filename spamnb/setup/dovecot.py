"""Asks Dovecot, of 2.3 or 2.4, for its configuration, its users and the folders of their mail."""

import os
import re
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import takewhile
from pathlib import Path
from typing import NamedTuple

from spamnb.setup.system import StepError, account, read_text, run, succeeds, write_text

VERSIONS = ("2.3", "2.4")
INCLUDE = "!include_try spamnb/*.conf"

Key = tuple[str, ...]

_NAMES_AT_ONCE = 500
_READABLE_FORMATS = ("", "auto", "maildir", "mbox")
# A search from one of these would cover much that is not mail.
_TOO_WIDE = {"/", "/home", "/srv", "/var", "/var/lib", "/var/spool", "/opt", "/usr", "/mnt"}


class Values(dict[Key, str]):
    """Settings by their sections and name: ("namespace inbox", "prefix")."""

    @classmethod
    def parse(cls, listing: str) -> "Values":
        values = cls()
        sections: list[str] = []
        for line in map(str.strip, listing.splitlines()):
            if setting := re.fullmatch(r"([^\s#=]+) =(.*)", line):
                values[*sections, setting[1]] = _unquoted(setting[2].strip())
            elif line.endswith("{"):
                kind, _, name = line[:-1].strip().partition(" ")
                sections.append(f"{kind} {_unquoted(name)}".strip())
                values[*sections, ""] = ""
            elif line == "}" and sections:
                sections.pop()
        return values

    def text(self, name: str) -> str:
        """2.3 keeps the settings of plugins in a section, and 2.4 does not."""
        return self.get((name,)) or self.get(("plugin", name), "")

    def words(self, name: str) -> list[str]:
        """2.3 writes a list on one line, and 2.4 as a section."""
        listed = [key[1] for key, value in self.items() if key[0] == name and value == "yes"]
        return self.text(name).replace(",", " ").split() or listed


def _unquoted(text: str) -> str:
    return re.sub(r"\\(.)", r"\1", text[1:-1]) if re.fullmatch(r'".*"', text) else text


class Dovecot:
    """The configuration as it stood when this was made. Raises StepError if it is wrong."""

    def __init__(self, *, without_spamnb: bool = False) -> None:
        self.version = ".".join(run("dovecot", "--version").split(".")[:2])
        self.config = _config_path()
        self.folder = self.config.parent / "spamnb"
        self.copied = sorted(self.config.parent.glob("conf.d/95-spamnb-*.conf"))
        """Our files, where the recipes put them."""
        with self._view(without_spamnb) as config:
            self.imap, self.lmtp, self.lda = (
                Values.parse(run("doveconf", "-c", config, "-f", f"protocol={protocol}"))
                for protocol in ("imap", "lmtp", "lda")
            )

    @contextmanager
    def _view(self, without_spamnb: bool) -> Iterator[Path]:
        if not without_spamnb:
            yield self.config
            return
        with tempfile.TemporaryDirectory() as scratch:
            folders = [self.config.parent, *{file.parent for file in self.copied}]
            for entry in (entry for folder in folders for entry in folder.iterdir()):
                copy = scratch / entry.relative_to(self.config.parent)
                if entry in folders:
                    copy.mkdir()
                elif entry not in (self.config, *self.copied):
                    copy.symlink_to(entry)
            write_text(Path(scratch, self.config.name), without_include(self.config))
            yield Path(scratch, self.config.name)

    def with_spamnb(self) -> dict[Path, str]:
        """Our files come last, so that none of the site's overrides them."""
        text = read_text(self.config) or ""
        if INCLUDE not in text.splitlines():
            text += f"{INCLUDE}\n" if text.endswith("\n") else f"\n{INCLUDE}\n"
        return {self.config: text}

    def without_spamnb(self) -> dict[Path, str]:
        return {self.config: without_include(self.config)}

    def files_that_call_spamnb(self) -> list[str]:
        """The site's own."""
        files = set(self.config.parent.rglob("*.conf*")) - {*self.copied, *self.folder.glob("*")}
        texts = {str(file): without_include(file) for file in files if file.is_file()}
        return sorted(
            name for name, text in texts.items() if re.search(r"(?m)^[^#\n]*spamnb", text)
        )

    def has_sieve(self) -> bool:
        usual = Values.parse(run("doveconf", "-d"))
        modules = self.imap.text("mail_plugin_dir") or usual.text("mail_plugin_dir")
        return any(Path(modules).glob("*imap_sieve_plugin*"))


def without_include(config: Path) -> str:
    return re.sub(rf"(?m)^{re.escape(INCLUDE)}\r?$\n?", "", read_text(config) or "")


def is_running() -> bool:
    return succeeds("doveadm", "service", "status")


def _config_path() -> Path:
    # It names the file even if that has an error, which may lie in one of ours.
    if named := re.search(r"(?m)^# .*: (/.*)$", run("doveconf", "-n", check=False)):
        return Path(named[1])
    raise StepError("`doveconf -n` does not name its file")


def check() -> None:
    run("doveconf", "-n")


def compile_script(script: Path) -> None:
    # Without -c, sievec would ask the running Dovecot, which still has the old settings.
    run("sievec", "-c", _config_path(), script)


def reload() -> None:
    if is_running():
        run("doveadm", "reload")


class MailUsers(NamedTuple):
    users: list[str]
    """Empty where Dovecot cannot list them."""
    roots: list[str]
    """What to give to `train --mailbox`."""
    have_shells: bool
    format: str

    @property
    def are_readable(self) -> bool:
        return self.format in _READABLE_FORMATS


def survey_accounts(dovecot: Dovecot) -> MailUsers:
    values = dovecot.imap
    listed = run("doveadm", "user", "*", check=False).split()
    users = [name for name in listed if not name.startswith("-") and name != "nobody"]
    # Dovecot 2.4 does not report an inbox that lies apart, as in /var/mail.
    inboxes = (values.text("mail_inbox_path").replace("%{user}", user) for user in users)
    named = (*_places_of(users), *inboxes)
    places = [place for place in named if os.path.isabs(place) and os.path.exists(place)]
    logins = [entry for entry in map(account, users) if entry]
    shells = {entry.pw_uid for entry in logins if not entry.pw_shell.endswith(("login", "false"))}
    own = {place for place in places if os.stat(place).st_uid in shells}
    # The folder above the accounts takes in later users too. A home holds more than mail.
    names = {part for user in users for part in (user, *user.split("@"))}
    shared = {_above(place, names) for place in places if place not in own}
    roots = set(places) if shared & _TOO_WIDE else set(own)
    shared |= {_above(place, names) for place in _configured_places(values)}
    roots |= {root for root in shared - _TOO_WIDE if os.path.isdir(root)}
    outermost = [root for root in roots if roots.isdisjoint(map(str, Path(root).parents))]
    location = values.text("mail_location")
    driver = values.text("mail_driver") or ("" if location[:1] in "/~" else location.split(":")[0])
    return MailUsers(users, sorted(outermost), bool(own), driver)


def has_only_system_users(values: Values) -> bool:
    drivers = {value for key, value in values.items() if key == ("userdb", "driver")}
    drivers |= {key[0].removeprefix("userdb ") for key in values if key[0].startswith("userdb ")}
    return drivers == {"passwd"}


def _places_of(users: list[str]) -> Iterator[str]:
    for start in range(0, len(users), _NAMES_AT_ONCE):
        listing = run("doveadm", "user", *users[start : start + _NAMES_AT_ONCE], check=False)
        for record in re.split(r"(?m)^(?=uid\t)", listing)[1:]:
            fields = dict(re.findall(r"(?m)^(\w+)\t(.*)", record))
            home = fields.get("home", "")
            for place in filter(
                None, [fields.get("mail_path"), *_paths_in(fields.get("mail", ""))]
            ):
                yield os.path.normpath(home + place[1:] if place.startswith("~") else place)


def _paths_in(location: str) -> list[str]:
    """Those of mail in 2.3's `mbox:~/mail:INBOX=/var/mail/%u:INDEX=/var/cache`."""
    return re.findall(r"(?:^\w+:|^|:INBOX=)([/~][^:]*)", location)


def _configured_places(values: Values) -> Iterator[str]:
    """Where the configuration puts mail, for the users whom Dovecot cannot list."""
    if has_only_system_users(values):
        return
    mail = [values.text("mail_path"), *_paths_in(values.text("mail_location"))]
    if fixed := [path for path in mail if path.startswith("/")]:
        yield fixed[0]
        return
    yield values.text("mail_home")
    for key, value in values.items():
        if key[0].startswith("userdb") or key == ("passwd_file_path",):
            yield from re.findall(r"\bhome=(/\S*)", f"{key[-1]}={value}")
            if key[-1] in ("args", "passwd_file_path"):
                yield from _homes_in(Path(value.rpartition(" ")[2]))


def _homes_in(passwd_file: Path) -> Iterator[str]:
    text = read_text(passwd_file) if passwd_file.is_file() else ""
    for name, home in re.findall(r"(?m)^([^#:\n]+)(?::[^:\n]*){4}:(/[^:\n]*)", text or ""):
        yield _above(home, {name, *name.split("@")})


def _above(place: str, names: set[str]) -> str:
    """The part of a path before any user's name or domain, or a variable for one."""
    parts = takewhile(lambda part: part not in names and "%" not in part, Path("/", place).parts)
    return str(Path(*parts))
