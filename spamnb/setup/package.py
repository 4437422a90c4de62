"""What the Debian package does to a host, as `python -m spamnb.setup.package ACTION`.

It acts only where the services run the package's program, and so leaves alone a copy that pip
installed. An error makes dpkg stop, with the mail still flowing as it did.
"""

import os
import re
import sys
from contextlib import suppress
from pathlib import Path

from spamnb.errors import InputError, ModelError, SpamnbError
from spamnb.server.addresses import PROTOCOLS, parse_address
from spamnb.server.config import Config
from spamnb.settings import SYSTEM_CONFIG, Settings, load_settings
from spamnb.setup import backup, install, postfix, system, units
from spamnb.setup.changes import Record, file_at, put
from spamnb.setup.plan import SetupPlan, hides_package, plan_setup, plan_undo
from spamnb.setup.recipes import PACKAGED_PROGRAM, USUAL_PROGRAM, value_in
from spamnb.store.handle import Store

_POSTFIX_FILES = (Path("/etc/postfix/main.cf"), Path("/etc/postfix/master.cf"))


def say(line: str) -> None:
    print(f"spamnb: {line}", flush=True)


def before_upgrade(version: str) -> None:
    """Dovecot's hook runs the new release as soon as it is unpacked, so this cannot wait."""
    if not _is_in_use():
        return
    # A config that does not load would keep the filter from starting again.
    model = _settings().model_location
    try:
        if Store(model).model.exists():
            say(f"The model is backed up as {backup.back_up(model, version)}")
    except ModelError as error:
        say(f"The model was not backed up: {error}")


def configure() -> None:
    if not _is_in_use():
        if hides_package():
            say(f"{USUAL_PROGRAM} is another copy. To move to this one: {PACKAGED_PROGRAM} setup")
        else:
            say("To put it into Postfix and Dovecot, run: spamnb setup")
        return
    Config.load(_settings())
    if (record := Record.load()) and record.finished:
        try:
            _renew(record)
        except SpamnbError as error:
            say(f"The files that setup wrote were not renewed: {error}")
            say("Once that is mended, run: spamnb setup")
    else:
        say("The files that you copied by hand were not renewed. To check them, run: spamnb doctor")
    if system.has_systemd():
        system.run("systemctl", "try-restart", *_services())
        postfix.flush()
    else:
        say("There is no systemd here, so restart its daemons yourself.")


def _renew(record: Record) -> None:
    """Only the files that are wholly setup's. The site's own change only once it has agreed."""
    plan = plan_setup({}, None, None)
    renewed = [
        change
        for change in plan.changes
        if change.after
        and change.path != Path(record.config)
        and not plan.record.changes[change.path].before
        # What the site has deleted stays away.
        and (change.before or change.path not in record.changes)
    ]
    record.changes |= {change.path: plan.record.changes[change.path] for change in renewed}
    install.renew(SetupPlan(record, renewed, plan.postfix_files), say)
    for path in filter(record.is_edited, units.installed()):
        say(f"{path} was not renewed, because you have edited it.")
    if renewed != plan.changes:
        say("Your own files were not changed. To finish the upgrade, run: spamnb setup")


def remove() -> None:
    """As `setup --undo`, but with all kept that `setup` needs to bring the site back."""
    if not _is_in_use():
        return
    plan = plan_undo()
    _refuse_if_called(plan)
    if not plan:
        if system.has_systemd() and units.installed():
            system.run("systemctl", "disable", "--now", *(each.name for each in units.installed()))
        return
    record, config = plan.record, Path(plan.record.config)
    plan.changes = [change for change in plan.changes if change.path != config]
    for path, _, after in plan.changes:
        if not after and record.is_edited(path):
            backup.FOLDER.mkdir(mode=0o700, parents=True, exist_ok=True)
            put(backup.FOLDER / path.name, file_at(path))
            say(f"You have edited {path}, so a copy stays in {backup.FOLDER}")
    install.uninstall(plan, say)
    kept = {path: change for path, change in record.changes.items() if path == config}
    Record(record.config, record.trial, changes=kept).save()
    for note in plan.notes:
        say(note)
    say("Mail now flows without spamnb. To bring it back, install it and run: spamnb setup")
    if not system.has_systemd():
        say(f"There is no systemd here, so stop its daemons yourself: pkill -u {system.ACCOUNT}")


def _refuse_if_called(plan: SetupPlan | None) -> None:
    """By lines in Postfix's files that were written by hand, which no undoing takes out."""
    if not system.is_installed("postconf"):
        return
    places = [f"{PACKAGED_PROGRAM}\\b"]
    with suppress(InputError):
        for each in (parse_address(text, "listen", PROTOCOLS) for text in _settings().listen):
            port = rf"(localhost|127\.0\.0\.1|::1|{re.escape(each.host)})\]?:{each.port}\b"
            places.append(re.escape(f"/{os.path.basename(each.path)}") if each.path else port)
    undone = {change.path: change.after for change in plan.changes} if plan else {}
    for path in _POSTFIX_FILES:
        file = undone.get(path, file_at(path))
        if file and (line := re.search(rf"(?m)^[^#\n]*({'|'.join(places)}).*", file.text)):
            raise InputError(
                f"mail would stop, since {path} calls spamnb in a line that setup did not write. "
                f"Take it out, run `postfix reload`, and try again: {line[0].strip()}"
            )


def _services() -> list[str]:
    """Not those of timers, which have the new release at their next run."""
    timed = {unit.stem for unit in units.installed() if unit.suffix == ".timer"}
    return [unit.name for unit in units.installed() if unit.stem not in timed]


def _is_in_use() -> bool:
    record = Record.load()
    written = record and units.FILTER in record.changes and record.changes[units.FILTER].after
    # The unit may be masked or deleted.
    text = system.read_text(units.FILTER) or (written.text if written else "")
    programs = value_in(text, "ExecStart").split()[:1]
    return any(os.path.realpath(each) == PACKAGED_PROGRAM for each in programs) or any(
        words[0] == sys.executable and "serve" in words for *_, words in system.processes()
    )


def _settings() -> Settings:
    record = Record.load()
    path = Path(record.config if record else SYSTEM_CONFIG)
    return load_settings({}, path if path.exists() else None)


def main() -> None:
    action, *arguments = sys.argv[1:]
    # As `spamnb setup` would run.
    sys.argv[0] = PACKAGED_PROGRAM
    for name in [name for name in os.environ if name.startswith("SPAMNB_")]:
        del os.environ[name]
    try:
        if action == "before-upgrade":
            before_upgrade(*arguments)
        else:
            {"configure": configure, "remove": remove}[action]()
    except (SpamnbError, OSError) as error:
        sys.exit(f"spamnb: {error}")


if __name__ == "__main__":
    main()
