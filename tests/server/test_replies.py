import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from spamnb.server.replies import Reply, ReplyError, ReplyParser

PIECES = [b"250 ok\r\n", b"250-more\r\n", b"451", b"250", b" ", b"-", b"\r", b"\n", b"\xff\0", b"9"]


def parse(packets):
    """The replies, and then None if there was an error."""
    parser, replies = ReplyParser(), []
    try:
        for packet in packets:
            for reply in parser.feed(packet):
                replies.append(reply)
    except ReplyError:
        replies.append(None)
    return replies


@settings(max_examples=500)
@given(st.lists(st.sampled_from(PIECES), max_size=8).map(b"".join))
def test_any_bytes_give_whole_replies_or_an_error_however_they_are_cut(stream):
    replies = parse([stream])
    assert parse(bytes([byte]) for byte in stream) == replies
    for reply in filter(None, replies):
        assert re.fullmatch(rb"([2-5]\d\d)(-[^\r\n]*\r\n\1)*( [^\r\n]*)?", reply.text)


def test_lines_are_gathered():
    assert parse([b"250-a\r\n250 b\n354\r\n"]) == [Reply(b"250-a\r\n250 b"), Reply(b"354")]


@pytest.mark.parametrize(
    "stream",
    [b"HTTP/1.1 400\r\n", b"\r\n", b"550-no\r\n250 ok\r\n", b"2" * 70_000, b"250-\r\n" * 20_000],
    ids=["http", "empty", "two codes", "endless line", "endless reply"],
)
def test_what_is_not_smtp_is_refused(stream):
    assert parse([stream]) == [None]
