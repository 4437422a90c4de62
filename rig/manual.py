"""The commands that a page of the manual prints, so that tests run those and no copies."""

import re

from rig.support import ROOT

BLOCK = re.compile(r"(?ms)^ *```(\w*)\n(.*?)^ *```")


def printed_commands(name):
    """Each line of a `sh` block, and each piece of code in the prose that has arguments."""
    text = (ROOT / name).read_text()
    blocks = [block for language, block in BLOCK.findall(text) if language == "sh"]
    lines = [re.sub(r"\s+# .*", "", line) for block in blocks for line in block.splitlines()]
    spans = [" ".join(span.split()) for span in re.findall(r"`([^`]+)`", BLOCK.sub("", text))]
    return {line.strip() for line in lines if line} | {span for span in spans if " " in span}
