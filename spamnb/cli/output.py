"""Where words go: results to stdout, everything else to stderr."""

import json
import sys

from spamnb.printable import printable


def say(line: str = "") -> None:
    """Print one line of a result."""
    print(printable(line))


def say_json(value: object) -> None:
    """Print one line of JSON. It is ASCII, so that no text in it can steer a terminal."""
    print(json.dumps(value, allow_nan=False))


def warn(line: str) -> None:
    """Print one line of a warning or an error."""
    print(f"spamnb: {printable(line)}", file=sys.stderr)
