"""What training believes of the header with the DNS lists' answers."""

import pytest

from spamnb.reading.listings import Answer, worded
from spamnb.reading.read import read
from spamnb.setting_values import LONGEST_LIST_NAME, MOST_LISTS
from spamnb.settings import Settings
from tests.verify.lists import GOOD, mail, received

LISTED = {"@surbl", "listed-surbl"}
OUTER, INNER, RELAY = received(GOOD), received("127.0.0.1", "LMTP"), received("198.51.100.20")


def record(value="surbl=listed (bad.example)", prefix="X-Spam"):
    return f"{prefix}-Lists: {value}\r\n".encode()


def facts(fields, **more):
    site = {"dns_list": ("surbl", "client:bl"), "trusted_relay": ("198.51.100.20",)} | more
    return read(fields + mail(), Settings(**site)).facts - read(mail(), Settings()).facts


@pytest.mark.parametrize(
    ("fields", "expected"),
    [
        (record() + OUTER, LISTED),
        (INNER + record() + OUTER, LISTED),
        (RELAY + record() + OUTER, LISTED),
        (record(), LISTED),
        (OUTER + record(), set()),
        (INNER + OUTER + record() + OUTER, set()),
        (INNER + record(), set()),
        (record("surbl=clear") + OUTER + record(), {"@surbl"}),
        (OUTER, set()),
    ],
)
def test_only_a_record_above_the_border_is_believed(fields, expected):
    assert facts(fields) == expected


@pytest.mark.parametrize(
    ("value", "expected"),
    [
        ("surbl=abused (a.example), client:bl=clear", "@surbl listed-surbl-abused @client:bl"),
        ("surbl=unknown, client:bl=skipped", ""),
        ("surbl=grey, client:bl=other, uribl=listed", ""),
    ],
)
def test_only_a_list_that_answered_is_in_scope(value, expected):
    assert facts(record(value) + OUTER) == set(expected.split())


def test_the_record_needs_the_sites_prefix_and_lists():
    assert facts(record(prefix="X-Trial") + OUTER, header_prefix="X-Trial") == LISTED
    assert not facts(record() + OUTER, header_prefix="X-Trial")
    assert not facts(record() + OUTER, dns_list=())


def test_the_record_fits_on_one_line():
    names = [f"domain:{str(number) * LONGEST_LIST_NAME}" for number in range(MOST_LISTS)]
    value = worded(dict.fromkeys(names, Answer("listed", "a" * 63 + ".example")), Settings())
    assert value.count("=listed") == MOST_LISTS and len(record(value)) <= 1000
