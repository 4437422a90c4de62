"""Asks before a command wipes most of the training, or does what is hard to take back."""

import sys
from collections.abc import Callable
from typing import TypeVar

import click

from spamnb.cli.output.terminal import warn
from spamnb.errors import InputError, WipeError

Value = TypeVar("Value")

yes_option = click.option(
    "--yes", is_flag=True, help="Do not ask, even if most of the model's lessons would go."
)


def with_consent(attempt: Callable[[bool], Value], yes: bool) -> Value:
    """`attempt` is told whether it may wipe. No lock is held while the question waits."""
    try:
        return attempt(yes)
    except WipeError as error:
        if not _can_ask():
            raise InputError(
                f"{error}, so nothing was changed; if you mean it, add --yes"
            ) from None
        warn(str(error))
    confirm("Go on?")
    return attempt(True)


def confirm(question: str) -> None:
    """Raises InputError for a no. A script is not asked."""
    if _can_ask() and not click.confirm(question, err=True):
        raise InputError("nothing was changed")


def _can_ask() -> bool:
    return bool(sys.stdin and sys.stdin.isatty() and sys.stderr.isatty())
