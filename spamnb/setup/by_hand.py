"""An installation that was made by the recipes of this release or an earlier one.

This finds it, so that setup can take it over, and works out how `--undo` gives it back. It changes
nothing. A script or a unit that the site has edited is kept. For any other difference it raises
OwnWayError.
"""

import hashlib
import re
import shlex
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from spamnb.server.addresses import MAILDIR, PROTOCOLS, Address, parse_address
from spamnb.settings import SYSTEM_CONFIG, Settings
from spamnb.setup import config, sieve, system, units, wiring
from spamnb.setup.backlog import Backlog, Handover
from spamnb.setup.changes import Change, File, Record, changes_to, edited, file_at
from spamnb.setup.dovecot import Dovecot, MailUsers, Values
from spamnb.setup.postfix import Postfix
from spamnb.setup.recipes import FILES, USUAL_PROGRAM, value_in
from spamnb.setup.system import OwnWayError
from spamnb.setup.wiring import Wiring

# The `outline` of each file in each release. tests/fixtures has the files.
RELEASED = {
    "95-spamnb-junk.conf": ("713aff8090b3", "585b255f03d9", "4e6b1e2ccb68"),
    "95-spamnb-learn.conf": ("1371f1673f9c", "026c4b3a4a73"),
    "junk.sieve": ("38845a81bcf4",),
    "learn.sieve": ("ba23aeb9249f",),
    "spamnb-learn": ("7581504540c8", "e706bd819a6d"),
    "spamnb.service": ("f67e83192b54",),
    "spamnb-watch.service": ("616c66890239",),
    "spamnb-web.service": ("0c3552c25791",),
}
_ROUTE_SETTINGS = ("listen", "forward", "per_mailbox", "local_domain")
_RECIPES_FORWARD = ("smtp://127.0.0.1:10026", "lmtp+unix:///run/dovecot/lmtp")
# The recipes say to merge these with the site's own.
_MERGED = ("mail_access_groups", "sieve_plugins", "sieve_global_extensions", "sieve_pipe_bin_dir")


def outline(text: str) -> str:
    """A digest of what a file says, but for its comments and what the recipes say to adapt."""
    for pattern, usual in (
        (r"(?m)^\s*#.*", ""),
        (rf"(?m)^\s*({'|'.join(_MERGED)}) *=.*", r"\1"),
        (r"(sieve_before|sieve_after|imapsieve_mailbox)\d*", r"\1"),
        (r"/[\w/.+@-]*bin/spamnb ", f"{USUAL_PROGRAM} "),
        (r"( --mailbox \S+)+", " --mailbox"),
    ):
        text = re.sub(pattern, usual, text)
    return hashlib.sha256(" ".join(text.split()).encode(errors="replace")).hexdigest()[:12]


def _addresses(settings: Settings) -> tuple[list[Address], Address | None]:
    listeners = [parse_address(text, "listen", PROTOCOLS) for text in settings.listen]
    hops = ("smtp", "lmtp", MAILDIR)
    return listeners, parse_address(settings.forward, "forward", hops) if settings.forward else None


@dataclass
class ByHand:
    """With no `files`, there is nothing to take over."""

    postfix: Postfix
    """As it would be without the recipes."""
    files: dict[Path, Change] = field(default_factory=dict)
    """`before` is the file as made by hand, and `after` as it would be without spamnb."""
    wiring: Wiring | None = None
    relay: Address | None = None
    """The listener that goes, whose next hop was `forward`."""
    forward: Address | None = None
    is_live: bool = False
    """Whether it is more than a trial."""

    @property
    def kept(self) -> list[Path]:
        return [path for path, before, after in self.files.values() if before == after]

    @property
    def gone(self) -> dict[Path, None]:
        """Those that setup writes anew, or else removes."""
        return {path: None for path, change in self.files.items() if not change.after}

    def steps(self) -> Iterable[str]:
        if self.files:
            yield "Take over the installation that was made by hand. --undo gives it back."
        if self.relay:
            yield "Let the old route finish the mail that waits for it in the queue."

    def without_relay(self, file: File, path: Path) -> File:
        """The config with a milter in the relay's place. Setup then adds its own route."""
        if not self.files:
            return file
        settings = config.settings_as_written(file, path)
        relay = self.relay
        listeners = dict(zip(settings.listen, _addresses(settings)[0], strict=True))
        listen = [text for text, each in listeners.items() if each != relay]
        if not any(each.protocol == "milter" and each.port for each in listeners.values()):
            listen.append(f"milter://127.0.0.1:{config.milter_port(self.postfix)}")
        values: dict[str, object] = {} if listen == list(listeners) else {"listen": listen}
        return config.with_values(file, values | ({"forward": None} if relay else {}))

    def handover(self, file: File, shared: Mapping[Path, str]) -> Handover | None:
        """`file` is the new config, and `shared` has the new texts of Postfix's files."""
        if not (self.relay and self.wiring):
            return None
        way = {"listen": str(self.relay), "forward": str(self.forward)}
        file = config.with_values(file, {"per_mailbox": None, "metrics": None, **way})
        texts = {path: shared[path] for path in self.postfix.texts}
        return Handover(self.relay, file, edited(self.wiring.put_back(texts, for_the_queue=True)))

    def note_in(self, record: Record, earlier: Record | None, ours: Mapping[Path, File]) -> None:
        """From now on the files are setup's, as if it had written them on a bare host."""
        for path, _, without in self.files.values():
            if path in self.gone or path in self.kept:
                record.changes.pop(path, None)
                record.changes |= {path: Change(path, None, ours[path])} if path in ours else {}
            elif path in record.changes and path != Path(record.config):
                record.changes[path] = record.changes[path]._replace(before=without)
        record.by_hand = self.files | (earlier.by_hand if earlier else {})
        if earlier:
            record.idle = earlier.idle
        elif self.files and system.has_systemd():
            names = (unit.name for unit in units.installed())
            record.idle = [it for it in names if not system.succeeds("systemctl", "is-enabled", it)]


def find(
    path: Path, record: Record | None, postfix: Postfix, site: Dovecot, accounts: MailUsers
) -> ByHand:
    """`path` is the config's. A takeover that was cut short is taken up again."""
    if record and (record.finished or not record.by_hand):
        for file in site.copied:
            raise OwnWayError(f"{file} does what setup's own files do", _move_aside(file))
        wiring.refuse_calls(postfix, (), ())
        return ByHand(postfix)
    begun = record and record.by_hand.get(path)
    present = begun.before if begun else file_at(path)
    settings = config.settings_as_written(present, path) if present else Settings()
    listeners, forward = _addresses(settings) if present else ([], None)
    wired = Wiring(postfix, listeners, forward)
    found = ByHand(wired.taken_out(), wiring=wired, forward=forward)
    if not record:
        wiring.refuse_calls(found.postfix, listeners, wired.entries)
    found.files = {each.path: each for each in changes_to(edited(found.postfix.texts))}
    is_wired = bool(found.files)
    copies = _copies(site, accounts, path, settings.header_prefix)
    found.files |= {
        each.path: each for each in copies if not (record and each.path in record.changes)
    }
    relays = [each for each in listeners if each.protocol in ("smtp", "lmtp")]
    # Another relay may serve other hosts, and that of the route for each mailbox stays in use.
    is_recipes = (wired.entries or str(forward) in _RECIPES_FORWARD) and not settings.per_mailbox
    if is_recipes and len(relays) == 1 and relays[0].host == "127.0.0.1":
        found.relay = relays[0]
        Backlog(found.relay).check_can_pass()
    elif wired.entries and not settings.per_mailbox:
        step = f"editor {path}  # leave one SMTP or LMTP address in `listen`, on 127.0.0.1"
        raise OwnWayError("spamnb also relays for others than this Postfix", step)
    if present and (found.files or found.relay):
        found.files[path] = Change(path, present, File(""))
    files_spam = any("junk" in each.name for each in site.copied)
    found.is_live = is_wired and (files_spam or settings.header_prefix == Settings.header_prefix)
    return found


def _copies(site: Dovecot, accounts: MailUsers, path: Path, prefix: str) -> Iterable[Change]:
    """The files of deploy/ that were copied to Dovecot and to systemd."""
    programs = Path(site.imap.text("sieve_pipe_bin_dir") or site.folder)
    scripts = [site.folder / name for name in (sieve.JUNK_SCRIPT, sieve.LEARN_SCRIPT, sieve.HOOK)]
    for copy in (*site.copied, *scripts, programs / sieve.HOOK, *units.ALL, units.CRON):
        if not (copy.is_file() and (file := file_at(copy))):
            continue
        text = file.text.replace(str(path), str(SYSTEM_CONFIG)).replace(f'"{prefix}-', '"X-Spam-')
        today = (each.read_text(encoding="utf-8") for each in FILES.rglob(copy.name))
        is_ours = outline(text) in (*RELEASED.get(copy.name, ()), *map(outline, today))
        if copy in site.copied and not (is_ours and _is_merged(text, site.imap)):
            cause = f"{copy} has settings of your own, which belong in another of Dovecot's files"
            raise OwnWayError(cause, _move_aside(copy))
        if copy == units.FILTER and not value_in(file.text, "ExecStart").endswith(
            f" serve --config {path}"
        ):
            cause = f"{copy} starts spamnb with options of your own, which belong in {path}"
            raise OwnWayError(cause, _move_aside(copy))
        watched = set(re.findall(r"--mailbox (\S+)", value_in(text, "ExecStart"))) - {"/var/vmail"}
        is_ours &= all(any(map(Path(it).is_relative_to, accounts.roots)) for it in watched)
        yield Change(copy, file, None if is_ours else file)


def _is_merged(text: str, site: Values) -> bool:
    """Whether the merged values hold only ours, and what the site's other files have too."""
    recipes = [each.read_text(encoding="utf-8") for each in FILES.rglob("95-spamnb-learn.conf")]
    ours = [word for each in recipes for name in _MERGED for word in value_in(each, name).split()]
    return all({*value_in(text, name).split()} <= {*ours, *site.words(name)} for name in _MERGED)


def _move_aside(path: Path) -> str:
    return shlex.join(["mv", str(path), f"{path}.edited"])


def given_back(record: Record, undone: Mapping[Path, File | None]) -> dict[Path, File | None]:
    """What `--undo` writes in place of `undone`. The site's later edits stay."""
    path, files = Path(record.config), record.by_hand
    wanted = dict(undone) | {name: change.before for name, change in files.items()}
    for name in (name for name, before, after in files.values() if before == after):
        del wanted[name]
    if path not in files or not (original := files[path].before):
        return wanted
    now = undone.get(path) or file_at(path) or original
    theirs, ours = config.values_in(original), config.values_in(now)
    way = {name: theirs.get(name) for name in _ROUTE_SETTINGS if theirs.get(name) != ours.get(name)}
    wanted[path] = config.with_values(now, way)
    site = Postfix()
    texts = site.texts | {it: file.text for it in site.texts if (file := undone.get(it))}
    changes = [files[name] for name in texts if name in files]
    if any(after and after.text != texts[name] for name, _, after in changes):
        earlier = Postfix(texts | {name: before.text for name, before, _ in changes if before})
        wired = Wiring(earlier, *_addresses(config.settings_as_written(original, path)))
        wanted |= edited(wired.put_back(texts))
    return wanted


def first_port(file: File, path: Path) -> int | None:
    """One by which to see that a filter with this config has started."""
    listeners, _ = _addresses(config.settings_as_written(file, path))
    return next((each.port for each in listeners if each.host == "127.0.0.1"), None)
