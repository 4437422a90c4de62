"""`spamnb filter`: one message from stdin to stdout, with the headers added.

It exits 0 when the whole message was written and 75 when it was not. Mail servers bounce on other
codes, so whatever else goes wrong only marks the message `unscored`.
"""

import os
import signal
import sys
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple

import click

from spamnb.cli.options import READING, SettingsSource, envelope_options, with_settings
from spamnb.cli.output.terminal import warn_if_possible
from spamnb.errors import InputError, SpamnbError, TemporaryError
from spamnb.mail.edits import header_end
from spamnb.mail.envelope import make_envelope
from spamnb.policy.headers import edits_for
from spamnb.policy.result import Result
from spamnb.settings import DECLARED, MIB, Settings, Use

if TYPE_CHECKING:
    from spamnb.filter import Judge
    from spamnb.scoring.evidence import Evidence

USAGE_ERROR = "spamnb.usage_error"
SECONDS_FOR_THE_HISTORY = 1


class _Judged(NamedTuple):
    result: Result
    verified: str | None = None
    """Our Authentication-Results."""
    judge: "Judge | None" = None
    evidence: "Evidence | None" = None
    listings: str | None = None


class ForgivingCommand(click.Command):
    """Runs even on a wrong command line, with what could be read of it."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        try:
            return super().parse_args(ctx, list(args))
        except click.UsageError as error:
            ctx.meta[USAGE_ERROR] = error
            ctx.resilient_parsing = ctx.ignore_unknown_options = True
            return super().parse_args(ctx, args)


@click.command(cls=ForgivingCommand)
@envelope_options
@with_settings(READING | Use.VERDICT | Use.HISTORY)
def filter(source: SettingsSource, **envelope_flags: Any) -> None:
    """Add the headers to one message, from stdin to stdout.

    For procmail, maildrop, fdm and Sieve. A message that cannot be scored still comes out whole,
    marked "unscored". The exit code is 0, or 75 if the message could not be written.

    \b
      spamnb filter --recipient ada@example.org < message.eml
    """
    for stop in (signal.SIGTERM, signal.SIGHUP):
        signal.signal(stop, signal.default_int_handler)
    try:
        _pass_through(source, envelope_flags)
    except BaseException as error:
        warn_if_possible(f"the message was not written: {_cause(error)}")
        sys.exit(os.EX_TEMPFAIL)


def _pass_through(source: SettingsSource, envelope_flags: dict[str, Any]) -> None:
    if sys.stdin is None or sys.stdout is None:
        raise InputError("stdin or stdout is closed")
    settings, result = _load(source)
    chunks = iter(partial(os.read, sys.stdin.fileno(), MIB), b"")
    start = _read_past(settings.max_size, chunks)
    if len(start) > settings.max_size:
        result = result or _unscored(f"the message is over max_size, {settings.max_size} bytes")
        if header_end(start) == len(start):
            start += b"".join(chunks)
    judged = _Judged(result) if result else _judge(start, envelope_flags, settings)
    edits = edits_for(judged.result, settings).with_results(judged.verified)
    edits = edits.with_listings(judged.listings)
    # Not sys.stdout, which would try a failed write again at exit, and change the exit code.
    with open(sys.stdout.fileno(), "wb", closefd=False) as output:
        output.write(edits.apply(start))
        output.writelines(chunks)
    # The message is out, so nothing may turn the exit code into a request to try again.
    with suppress(BaseException):
        if settings.history_days:
            _record(start, envelope_flags, judged, settings)


def _read_past(size: int, chunks: Iterator[bytes]) -> bytes:
    """All the chunks, or the first that together exceed `size`."""
    start = bytearray()
    for chunk in chunks:
        start += chunk
        if len(start) > size:
            break
    return bytes(start)


def _load(source: SettingsSource) -> tuple[Settings, Result | None]:
    """The settings; if they are wrong, stand-ins and the result that says why."""
    if usage := click.get_current_context().meta.get(USAGE_ERROR):
        # A stray argument may be a password, so it stays out of the message.
        warn_if_possible(usage.format_message())
        cause = "the command line is wrong; see spamnb filter --help"
    else:
        try:
            return source.load(), None
        except Exception as error:
            cause = _cause(error)
    return Settings(header_prefix=_intended_prefix(source)), _unscored(cause)


def _intended_prefix(source: SettingsSource) -> str:
    """In a trial beside another filter, a typo in our settings must not remove its headers."""
    import tomllib

    name = "header_prefix"
    with suppress(OSError, ValueError, KeyError):
        prefix = source.flags[name] or os.environ.get(f"SPAMNB_{name.upper()}")
        if not prefix and (config := source.config):
            prefix = tomllib.loads(config.read_text(encoding="utf-8-sig"))[name]
        return str(DECLARED[name].kind.parse(prefix))
    return Settings.header_prefix


def _judge(message: bytes, envelope_flags: dict[str, Any], settings: Settings) -> _Judged:
    try:
        # Imported here, so that mail flows even when a library that scoring needs is broken.
        from spamnb.filter import Judge

        envelope, judge = make_envelope(**envelope_flags), Judge(settings)
        [judged] = judge.judge_all([message], envelope)
        if judge.problem:
            warn_if_possible(judge.problem)
        return _Judged(
            judged.result, judged.dns.results, judge, judged.evidence, judged.dns.listings
        )
    except TemporaryError as error:
        # The cause names inner hosts, which are for the log and not for people's mail.
        warn_if_possible(f"the message is unscored: {error}")
        result = Result.unscored("the model is busy or out of reach")
    except Exception as error:
        result = _unscored(_cause(error))
    # Even unscored, it must lose any results that bear our name, since training believes them.
    with suppress(Exception):
        from spamnb.filter import open_verifier

        if verifier := open_verifier(settings):
            envelope = make_envelope(**envelope_flags)
            return _Judged(result, verifier.wait_for_results(message, envelope))
    return _Judged(result)


def _record(message: bytes, flags: dict[str, Any], judged: _Judged, settings: Settings) -> None:
    from spamnb.history.recorder import Recorder

    def dropped(count: int, cause: str) -> None:
        warn_if_possible(f"the history lost {count:,}: {cause}")

    recorder, envelope = Recorder(settings, judged.judge, dropped), make_envelope(**flags)
    recorder.record(
        message, judged.evidence, envelope, judged.result, via="filter", outcome="passed"
    )
    if not recorder.close(SECONDS_FOR_THE_HISTORY):
        dropped(1, "it is busy")


def _unscored(reason: str) -> Result:
    warn_if_possible(f"the message is unscored: {reason}")
    return Result.unscored(reason)


def _cause(error: BaseException) -> str:
    if isinstance(error, KeyboardInterrupt):
        return "interrupted"
    if isinstance(error, SpamnbError | OSError):
        return str(error)
    return f"internal error: {type(error).__name__}"
