"""Runs spamnb for `bench.instructions`, and tells callgrind whenever it passes to another stage.

The last line on stderr names the stages in their order.
"""

import os
import sys
from collections.abc import Callable
from functools import reduce
from importlib import import_module
from typing import Any

# A function of the C library that spamnb never calls.
MARK = "getppid"
START_UP = "Starting Python, and imports"
# A stage lasts from a call of its function until another stage begins.
STAGES = {
    "Opening the model": "spamnb.filter:Judge.__init__",
    "Reading files": "spamnb.mailboxes.paths:read_file",
    "Cutting the header into fields": "spamnb.reading.read:read_head",
    "Who sent it, and what was checked": "spamnb.reading.read:results_for",
    "Parts, text, HTML and links": "spamnb.reading.read:read_contents",
    "Facts about the sender": "spamnb.reading.read:examine",
    "Tokens of the header": "spamnb.reading.read:frames_from",
    "Tokens of the text, hashing and weights": "spamnb.reading.read:all_tokens",
    "Passages, reasons and taught mail": "spamnb.scoring.scorer:_Loaded.weigh",
    "Deciding": "spamnb.filter:Judge.decide",
    "JSON": "spamnb.cli.commands.score:_as_json",
}


def main() -> None:
    passed: list[str] = []

    def marked(stage: str, function: Callable[..., Any]) -> Callable[..., Any]:
        def call(*arguments: Any) -> Any:
            if passed[-1:] != [stage]:
                passed.append(stage)
                getattr(os, MARK)()
            return function(*arguments)

        return call

    # A second process would have a count of its own.
    os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])
    for stage, place in STAGES.items():
        module, _, path = place.partition(":")
        *owners, name = path.split(".")
        owner = reduce(getattr, owners, import_module(module))
        setattr(owner, name, marked(stage, getattr(owner, name)))
    at_once = os._exit

    def leave(code: int) -> None:
        print("|".join(passed), file=sys.stderr, flush=True)
        at_once(code)

    # That is how `score` ends.
    os._exit = leave
    import_module("spamnb.cli.main").main()


if __name__ == "__main__":
    main()
