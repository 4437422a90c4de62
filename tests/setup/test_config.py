"""What setup writes into a site's config, and what it shows of it."""

import tomllib

import pytest

from spamnb.cli.output.terminal import without_passwords
from spamnb.setup.config import _with_values
from tests.verify.lists import KEY

LIST = 'listen = [ # "ours" ]\n  "milter://[::1]:1",\n  \'a]#\', # [\n] # end\n'


@pytest.mark.parametrize("value", [["lmtp://127.0.0.1:2"], None])
def test_a_list_of_several_lines_is_replaced_whole(value):
    text = _with_values(f"workers = 1\n{LIST}verify = true\n", {"listen": value})
    assert tomllib.loads(text) == {"workers": 1, "verify": True} | (
        {"listen": value} if value else {}
    )


@pytest.mark.parametrize(
    "line",
    [
        "+StartLimitIntervalSec=0",
        "+RestrictAddressFamilies=AF_UNIX",
        "marked, for maximilianschwarzenberg@rechtsanwaltskanzlei.example.",
    ],
)
def test_a_long_name_is_not_hidden_as_a_key_is(line):
    assert without_passwords(f"{line} {KEY} {KEY.upper()}.zen") == f"{line} *** ***.zen"
