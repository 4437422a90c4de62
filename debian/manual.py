"""Prints the manual page spamnb(1), from the commands' own help."""

import inspect
import os
import re
import time
from collections.abc import Iterator
from importlib.metadata import version

import click

from spamnb.cli.main import spamnb

EXIT_CODES = {
    "0": "Done.",
    "1": "score --check saw spam, a check of doctor failed, or you declined the plan of setup.",
    "2": "Bad usage or input.",
    "70": "A fault in spamnb. SPAMNB_TRACEBACK=1 shows where.",
    "75": "Try again later.",
    "130": "Interrupted.",
}
FILES = {
    "/etc/spamnb/spamnb.toml": "The settings.",
    "/var/lib/spamnb": "The model, the rules and the history.",
    "/var/backups/spamnb": "Copies of those from before the last upgrades.",
    "/usr/share/doc/spamnb": "The whole manual. Begin with docs/walkthrough.md.",
}


def roff(text: str) -> str:
    """The text as it stands, but for `commands`, which are bold."""
    text = text.replace("\\", r"\e").replace("-", r"\-").replace("'", r"\(aq")
    text = re.sub(r"[^\0-\x7f]", lambda found: rf"\[u{ord(found[0]):04X}]", text)
    return re.sub(r"(?m)^\.", r"\\&.", re.sub(r"`([^`]+)`", r"\\fB\1\\fR", text))


def items(pairs: dict[str, str]) -> Iterator[str]:
    for name, meaning in pairs.items():
        yield f".TP\n\\fB{roff(name)}\\fR\n{roff(meaning)}"


def description(context: click.Context) -> Iterator[str]:
    for paragraph in inspect.cleandoc(context.command.help or "").split("\n\n"):
        # By this mark click keeps a paragraph's lines.
        if paragraph.startswith("\b\n"):
            lines = roff(inspect.cleandoc(paragraph[1:])).splitlines()
            yield ".IP\n" + "\n.br\n".join(lines)
        else:
            yield f".PP\n{roff(paragraph)}"
    records = (each.get_help_record(context) for each in context.command.params)
    yield from items(dict(filter(None, records)))


def usage(context: click.Context) -> str:
    return roff(" ".join([context.command_path, *context.command.collect_usage_pieces(context)]))


def commands(parent: click.Context) -> Iterator[str]:
    if isinstance(group := parent.command, click.Group):
        for name in group.list_commands(parent):
            if (command := group.get_command(parent, name)) and not command.hidden:
                context = click.Context(command, parent, name)
                yield f".SS {usage(context)}"
                yield from description(context)
                yield from commands(context)


def page() -> Iterator[str]:
    context = click.Context(spamnb, info_name="spamnb", **spamnb.context_settings)
    day = time.strftime("%F", time.gmtime(float(os.getenv("SOURCE_DATE_EPOCH", time.time()))))
    yield f'.TH SPAMNB 1 {day} "spamnb {version("spamnb")}"\n.nh\n.ad l'
    yield f".SH NAME\nspamnb \\- {roff(spamnb.get_short_help_str(100).rstrip('.'))}"
    yield f".SH SYNOPSIS\n{usage(context)}\n.SH DESCRIPTION"
    yield from description(context)
    yield ".SH COMMANDS"
    yield from commands(context)
    yield ".SH EXIT STATUS"
    yield from items(EXIT_CODES)
    yield ".SH FILES"
    yield from items(FILES)


if __name__ == "__main__":
    print(*page(), sep="\n")
