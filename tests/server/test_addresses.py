from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st

from spamnb.errors import InputError
from spamnb.server.addresses import Address, parse_address


def parse(text):
    return parse_address(text, "forward", ("smtp", "lmtp", "maildir"))


@pytest.mark.parametrize(
    ("text", "address"),
    [
        (" localhost:25 ", Address("smtp", "localhost", 25)),
        ("LMTP://[::1]:24/", Address("lmtp", "::1", 24)),
        ("lmtp+unix:///run/a b", Address("lmtp", path="/run/a b")),
        ("maildir:/var/mail/", Address("maildir", path="/var/mail")),
    ],
)
def test_forms(text, address):
    assert parse(text) == address


@pytest.mark.parametrize(
    "text", ["25", ":25", "host", "host:0", "host:65536", "::1:25", "imap://a:1", "lmtp+unix://a"]
)
def test_a_wrong_address_is_named(text):
    with pytest.raises(InputError, match=r"^forward: ") as error:
        parse(text)
    assert repr(text) in str(error.value)


PIECES = ["smtp", "+unix", "://", "maildir:", "/", ":", "[", "]", "::1", "a", "25", "~", "\0", "²"]


@given(st.lists(st.sampled_from(PIECES), max_size=7).map("".join))
def test_any_text_is_refused_or_reads_back(text):
    address = None
    with suppress(InputError):
        address = parse(text)
    assert address is None or parse(str(address)) == address
