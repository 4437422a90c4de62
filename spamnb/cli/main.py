"""The `spamnb` command: finds the subcommand, and turns every failure into an exit code."""

import errno
import gc
import io
import os
import sys
from importlib import import_module
from typing import NoReturn

import click

from spamnb.cli.options import config_option
from spamnb.cli.output.terminal import discard_output, warn, warn_if_possible, without_passwords
from spamnb.errors import SpamnbError, TemporaryError
from spamnb.settings import unknown_variables

# Each is the function of that name in the module of that name. Importing all would cost 40 ms.
COMMANDS = (
    "setup",
    "doctor",
    "init",
    "train",
    "forget",
    "lessons",
    "score",
    "filter",
    "sort",
    "digest",
    "release",
    "move",
    "rule",
    "user",
    "status",
    "history",
    "report",
    "web",
    "evaluate",
    "serve",
    "copy",
    "news",
    "table",
)
COMPLETION_VARIABLE = "_SPAMNB_COMPLETE"
EXIT_BUG = 70
EXIT_INTERRUPTED = 130
_SHORTAGES = (errno.ENOMEM, errno.EAGAIN, errno.EMFILE, errno.ENFILE)


class LazyGroup(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        command: click.Command = getattr(import_module(f"spamnb.cli.commands.{cmd_name}"), cmd_name)
        if COMPLETION_VARIABLE in os.environ:
            _complete_paths(command)
        return command


def _complete_paths(command: click.Command) -> None:
    """Paths are declared as plain text, since each command checks them in its own words."""
    for parameter in command.params:
        if any(word in (parameter.metavar or "") for word in ("PATH", "FILE", "DIR", "FROM", "TO")):
            parameter.type = click.Path()
    for inner in getattr(command, "commands", {}).values():
        _complete_paths(inner)


@click.group(cls=LazyGroup, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="spamnb")
@config_option
def spamnb(config: str | None) -> None:
    """A naive Bayes spam filter for people who run their own mail.

    \b
    Filter a Postfix and Dovecot server:  sudo spamnb setup
    Filter one mailbox at a provider:     spamnb sort --watch imaps://USER@HOST
    Learn from your mail:                 spamnb train --mailbox ~/Maildir
    See why a message is spam:            spamnb score --explain message.eml
    """
    for complaint in unknown_variables():
        warn_if_possible(f"warning: {complaint}")


def main() -> NoReturn:
    # The mail commands do no linear algebra, and a pool of BLAS threads is slow to start.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # A closed stdout means that no output is wanted. But `filter` must not drop its message.
    if sys.stdout is None and "filter" not in sys.argv[1:]:
        sys.stdout = open(os.devnull, "w")  # noqa: SIM115
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    code = run(sys.argv[1:])
    if sys.argv[1:2] in (["score"], ["filter"]) and code in (0, 1):
        # They run once for each message, have flushed their output, and leave nothing to tidy.
        os._exit(code)
    # Else the interpreter would take apart every module before it ends.
    gc.freeze()
    sys.exit(code)


def run(arguments: list[str]) -> int:
    """Run a command line, and return its exit code."""
    context = click.Context(spamnb, info_name="spamnb", **spamnb.context_settings)
    try:
        code = _invoke(context, arguments)
        sys.stdout.flush()
    except click.ClickException as error:
        usage = io.StringIO()
        error.show(usage)
        print(without_passwords(usage.getvalue()), end="", file=sys.stderr)
        command = context.invoked_subcommand or _command_meant(arguments)
        # A mail server would bounce the message that `filter` was to pass on.
        return TemporaryError.exit_code if command == "filter" else 2
    except SpamnbError as error:
        warn(str(error))
        return error.exit_code
    except (KeyboardInterrupt, click.Abort):
        return EXIT_INTERRUPTED
    except BrokenPipeError:
        # The reader, such as `head`, has all it wants.
        discard_output()
        return 0
    except MemoryError:
        warn("there is not enough memory")
        return TemporaryError.exit_code
    except OSError as error:
        warn(f"{error.filename}: {error.strerror}" if error.filename else str(error))
        return TemporaryError.exit_code if error.errno in _SHORTAGES else 2
    except Exception as error:
        if os.environ.get("SPAMNB_TRACEBACK"):
            raise
        warn(f"internal error: {error!r} (set SPAMNB_TRACEBACK=1 to see where)")
        return EXIT_BUG
    return code


def _command_meant(arguments: list[str]) -> str | None:
    """Where wrong options before the command kept click from finding it."""
    if not (arguments and arguments[0].startswith("-")):
        return None
    return next((word for word in arguments if word in COMMANDS), None)


def _invoke(context: click.Context, arguments: list[str]) -> int:
    if instruction := os.environ.get(COMPLETION_VARIABLE):
        from click.shell_completion import shell_complete

        return shell_complete(spamnb, {}, "spamnb", COMPLETION_VARIABLE, instruction)
    # Not `spamnb.main`: it exits 1 on a closed pipe, and here 1 means spam.
    try:
        with context:
            spamnb.parse_args(context, list(arguments))
            spamnb.invoke(context)
    except click.exceptions.Exit as stop:
        return stop.exit_code
    return 0
