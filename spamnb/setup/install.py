"""Carries out a plan. If any step fails or is interrupted, the host is put back as it was."""

import os
import shutil
import signal
import subprocess
from collections.abc import Callable, Iterable
from contextlib import ExitStack, suppress
from importlib.metadata import version
from pathlib import Path

from spamnb.errors import SpamnbError
from spamnb.mailboxes.accounts import find_accounts
from spamnb.server.config import Config
from spamnb.settings import load_settings
from spamnb.setup import backup, digest, dovecot, postfix, system, units
from spamnb.setup.backlog import Backlog
from spamnb.setup.changes import RECORD, Change, File, changes_to, file_at, put
from spamnb.setup.plan import SetupPlan
from spamnb.setup.recipes import USUAL_PROGRAM, recipe, value_in
from spamnb.setup.system import ACCOUNT, STATE, StepError, run

Report = Callable[[str], None]


def install(plan: SetupPlan, report: Report) -> None:
    """spamnb is trained and running before Postfix is told to ask it."""
    config = Path(plan.record.config)
    with _Steps(report) as steps:
        steps.on_failure(_put, RECORD, file_at(RECORD))
        plan.record.save()
        _make_account(steps)
        own, for_dovecot, for_postfix = _split(plan)
        if plan.new_port and (plan.record.by_hand or plan.record.finished):
            steps.on_failure(units.restart_filter)
        if restarts := bool(own or plan.takes_over):
            steps.on_failure(_sync_services)
        if plan.outdated_model:
            copy = backup.back_up(plan.outdated_model, version("spamnb"))
            steps.on_failure(backup.restore_format, plan.outdated_model, copy)
        if plan.takes_over:
            _take_over(plan.program, steps)
        _stop(change.path for change in own if not change.after)
        steps.write(own)
        if not config.stat().st_mode & 0o004:
            shutil.chown(config, group=ACCOUNT)
        if not plan.record.finished:
            _make_model(plan, config, steps)
        # Without systemd, nothing else would show that the filter cannot start.
        Config.load(load_settings({}, config))
        if restarts or not plan.record.finished:
            # No new daemon may write to the model once its old format is back.
            steps.on_failure(_stop, units.ALL if plan.outdated_model else ())
            steps.on_failure(_stop, [change.path for change in own if not change.before])
            _sync_services()
        if plan.new_port:
            units.restart_filter(plan.new_port)
        _change_dovecot(for_dovecot, steps)
        _change_route(plan, for_postfix, steps, report)
        if for_postfix:
            postfix.flush()
        plan.record.finished = True
        plan.record.save()


def _change_route(plan: SetupPlan, changes: list[Change], steps: "_Steps", report: Report) -> None:
    """Postfix keeps an old route's entries until no mail is bound for them."""
    if not plan.handover:
        _change_postfix(changes, steps)
        return
    relay, config, meanwhile = plan.handover
    backlog, planned = Backlog(relay), {change.path: change for change in changes}
    first = changes_to(meanwhile)
    _change_postfix([planned.get(it.path, it)._replace(after=it.after) for it in first], steps)
    backlog.drain(plan.program, config, report)
    final = {path: before for path, before, _ in first} | {it.path: it.after for it in changes}
    _change_postfix(changes_to(final), steps)
    backlog.requeue(report)


def renew(plan: SetupPlan, report: Report) -> None:
    """Write a new release's files, and start the units that are new. The others are not touched."""
    own, for_dovecot, _ = _split(plan)
    with _Steps(report) as steps:
        steps.on_failure(_put, RECORD, file_at(RECORD))
        plan.record.save()
        _change_dovecot(for_dovecot, steps)
        if own and system.has_systemd():
            steps.on_failure(run, "systemctl", "daemon-reload")
        steps.write(own)
        if own and system.has_systemd():
            run("systemctl", "daemon-reload")
            if new := [path for path, before, after in own if not before and _starts(after)]:
                steps.on_failure(_stop, new)
                run("systemctl", "enable", "--now", *(path.name for path in new))


def _starts(unit: File | None) -> bool:
    """Not so a timer's service, which is to run only at its time."""
    return bool(unit and value_in(unit.text, "WantedBy"))


def uninstall(plan: SetupPlan, report: Report) -> None:
    """Postfix stops asking spamnb before spamnb stops."""
    if plan.record.trial:
        digest.end_trial(Path(plan.record.config))
    own, for_dovecot, for_postfix = _split(plan)
    with _Steps(report) as steps:
        _change_postfix(for_postfix, steps)
        _change_dovecot(for_dovecot, steps)
        if plan.new_port:
            steps.on_failure(units.restart_filter)
        steps.on_failure(_sync_services)
        _stop(change.path for change in own if not change.after)
        steps.write(own)
        _sync_services()
        _stop(units.FOLDER / name for name in plan.record.idle if plan.gives_back)
        if plan.new_port:
            units.restart_filter(plan.new_port)
        steps.write([Change(RECORD, file_at(RECORD), None)])
        postfix.flush()


class _Steps:
    """Collects what undoes each step, and runs that only after a failure."""

    def __init__(self, report: Report) -> None:
        self._undoing = ExitStack()
        self._report = report

    def __enter__(self) -> "_Steps":
        self._umask = os.umask(0o022)
        for stop in (signal.SIGTERM, signal.SIGHUP):
            signal.signal(stop, signal.default_int_handler)
        return self

    def __exit__(self, *failure: object) -> None:
        if failure[0]:
            for stop in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
                signal.signal(stop, signal.SIG_IGN)
            self._undoing.close()
            self._report("A step failed, so the changes were taken back.")
        os.umask(self._umask)

    def on_failure(self, action: Callable[..., object], *arguments: object) -> None:
        def attempt() -> None:
            try:
                action(*arguments)
            except (SpamnbError, OSError) as error:
                self._report(f"Could not take back one step: {error}")

        self._undoing.callback(attempt)

    def write(self, changes: Iterable[Change]) -> None:
        for path, before, after in changes:
            if file_at(path) != before:
                raise StepError(f"{path} was changed after the plan was made")
            self.on_failure(_put, path, before)
            _put(path, after)


def _put(path: Path, file: File | None) -> None:
    put(path, file)
    if path.suffix == ".sieve":
        put(path.with_suffix(".svbin"), None)
    if file is None and path.parent.name in ("spamnb", units.CRON.parent.name):
        with suppress(OSError):
            path.parent.rmdir()


def _split(plan: SetupPlan) -> tuple[list[Change], list[Change], list[Change]]:
    """The changes to spamnb's own files, to Dovecot's and to Postfix's."""
    ours = Path(plan.record.config), *units.ALL, units.CRON
    own = [each for each in plan.changes if each.path in ours]
    for_postfix = [each for each in plan.changes if each.path in plan.postfix_files]
    return own, [each for each in plan.changes if each not in own + for_postfix], for_postfix


def _take_over(program: Path, steps: _Steps) -> None:
    """A link, so that the site's own scripts and edited units also get the new program."""
    usual = Path(USUAL_PROGRAM)
    steps.on_failure(usual.replace(usual.with_suffix(".old")).replace, usual)
    usual.symlink_to(program)


def _make_account(steps: _Steps) -> None:
    if not system.account():
        has_group = system.succeeds("getent", "group", ACCOUNT)
        group = ("--gid", ACCOUNT) if has_group else ("--user-group",)
        place = ("--home-dir", STATE, "--no-create-home", "--shell", "/usr/sbin/nologin")
        run("useradd", "--system", *group, *place, ACCOUNT)
        steps.on_failure(run, "userdel", ACCOUNT)


def _make_model(plan: SetupPlan, config: Path, steps: _Steps) -> None:
    model = load_settings({}, config).model_location
    if not STATE.exists():
        STATE.mkdir(parents=True)
        steps.on_failure(shutil.rmtree, STATE)
    run("chown", "-R", "--no-dereference", f"{ACCOUNT}:{ACCOUNT}", STATE)
    if Path(model).parent == STATE:
        for path in system.shared_files(Path(model)):
            path.chmod(0o660)
    STATE.chmod(int(value_in(recipe(f"systemd/{units.FILTER.name}"), "StateDirectoryMode"), 8))
    run(plan.program, "init", "--config", config)
    if find_accounts(plan.mailboxes, lambda _: None):
        mailboxes = (f"--mailbox={root}" for root in plan.mailboxes)
        command = [str(plan.program), "train", f"--config={config}", *mailboxes]
        # It may take long, so it shows its own progress.
        if subprocess.run(command, env=system.environment(), stdin=subprocess.DEVNULL).returncode:
            raise StepError("learning from the mailboxes failed")


def _change_dovecot(changes: list[Change], steps: _Steps) -> None:
    if changes:
        scripts = [change.path for change in changes if change.path.suffix == ".sieve"]
        steps.on_failure(dovecot.reload)
        steps.on_failure(_compile, scripts)
        steps.write(changes)
        if system.is_installed("doveconf"):
            dovecot.check()
        _compile(scripts)
        dovecot.reload()


def _compile(scripts: list[Path]) -> None:
    """The mail user cannot save a compiled script there, and would log an error each time."""
    for script in filter(Path.exists, scripts):
        dovecot.compile_script(script)


def _change_postfix(changes: list[Change], steps: _Steps) -> None:
    if changes:
        steps.on_failure(postfix.reload)
        steps.write(changes)
        if system.is_installed("postconf"):
            postfix.check()
        postfix.reload()


def _stop(paths: Iterable[Path]) -> None:
    names = [path.name for path in paths if path in units.installed()]
    if names and system.has_systemd():
        run("systemctl", "disable", "--now", *names)


def _sync_services() -> None:
    """Have systemd run the units that are there now, or else a running filter reread its config."""
    if not system.has_systemd():
        units.signal_filter(signal.SIGHUP)
    else:
        run("systemctl", "daemon-reload")
        if names := [unit.name for unit in units.installed() if _starts(file_at(unit))]:
            run("systemctl", "enable", *names)
            run("systemctl", "restart", *names)
