"""The files of deploy/, adapted to a host."""

import re
from collections.abc import Mapping
from pathlib import Path

FILES = Path(__file__).with_name("files")
USUAL_PROGRAM = "/usr/local/bin/spamnb"
PACKAGED_PROGRAM = "/usr/bin/spamnb"
USUAL_MILTER_PORT = 11332
USUAL_LMTP_PORT = 10025


def recipe(name: str, substitutes: Mapping[str, object] | None = None) -> str:
    """The file's text, with each key replaced by its value."""
    text = (FILES / name).read_text(encoding="utf-8")
    if not substitutes:
        return text
    wanted = re.compile("|".join(map(re.escape, sorted(substitutes, key=len, reverse=True))))
    return wanted.sub(lambda found: str(substitutes[found[0]]), text)


def value_in(text: str, name: str) -> str:
    """What a recipe gives one setting of Postfix, Dovecot or systemd, or else nothing."""
    found = re.search(rf"(?m)^ *(?:-o )?{name} *= *(.*)", text)
    return found[1] if found else ""
