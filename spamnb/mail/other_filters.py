"""What filters leave on a message: a verdict in its header, and a tag on its subject.

A tag would give the label away in training. Fingerprints are made from subjects without it, so how
it is taken off is part of the stored format.
"""

import re
from binascii import b2a_base64

from spamnb.mail.fields import ENCODED_WORD, Head, decode_field
from spamnb.regex import regex

# After our prefix, the name of the header that says for whom spam is to stay in the inbox.
TAG_ONLY = "Tag-Only"
# How other filters start the value of their header: SpamAssassin, rspamd, bogofilter and DSPAM.
_OTHER_FILTERS = {
    b"x-spam-flag": {b"yes": "spam", b"no": "ham"},
    b"x-spam-status": {b"yes": "spam", b"no": "ham"},
    b"x-spam": {b"yes": "spam", b"no": "ham"},
    b"x-rspamd-action": {
        **dict.fromkeys((b"add header", b"rewrite subject", b"reject"), "spam"),
        **dict.fromkeys((b"no action", b"greylist"), "ham"),
    },
    b"x-spamd-result": {b"default: true": "spam", b"default: false": "ham"},
    b"x-bogosity": {
        b"spam": "spam",
        b"yes": "spam",
        b"ham": "ham",
        b"no": "ham",
        b"unsure": "unsure",
    },
    b"x-dspam-result": {b"spam": "spam", b"innocent": "ham", b"whitelisted": "ham"},
}

_STATED_SCORE = regex(rb"(?:score=|^\s*)(-?\d{1,9}(?:\.\d{1,9})?)")

_MOST_DECODED_BYTES = 2048
_MOST_TAG_WORDS = 4

_PLAIN_TAG = rb"""
    [\[{(*]++ [^\[\]{}()*]{0,20}? (?:spam|junk) [^\[\]{}()*]{0,20} [\]})*]++
  | (?:spam|junk) [:?]
"""
_NUMBER = rb"[-+]?\d{1,4}(?:[.,]\d{1,3})?"
_SCORE = rb"(?:(?:score|hits|level)(?:/req)?[:=\s]{0,3})? %b %%? (?:\s?/\s?%b)?" % ((_NUMBER,) * 2)
_PARTS = {b"plain": _PLAIN_TAG, b"score": _SCORE}
_TAG_WITH_SCORE = (
    rb"""
    # ***SPAM(5.1)***, [SPAM (7.2)], [***SPAM*** Score/Req: 7.2/5.0], [SPAM: score=7.2 required=5.0]
    [\[{(*<+]{1,9}+ [a-z\s]{0,20}? (?:spam|junk) [*:?=,\s-]{0,9}+
    (?: [(\[] %(score)b [)\]] | %(score)b (?=\s?[\]})*>+])
      | (?=[a-z]) %(score)b [\w\s.,:=/]{0,40}+ )
    \s? [\]})*>+]++
    # SPAM(5.1):, SPAM 5.1:
  | (?:spam|junk) \s? (?: [(\[] %(score)b [)\]] :? | (?=\d+\.\d) %(score)b : )
    # [SPAM] (7.2), ***SPAM*** Score/Req: 7.2/5.0 -. A whole number may belong to the subject.
  | (?:%(plain)b) \s* (?=[^\d]{0,14}\d+\.\d)
    (?: [(\[] %(score)b [)\]] | (?=[a-z]) %(score)b (?:\s-(?=\s))? )
"""
    % _PARTS
)
_FLAGS = re.IGNORECASE | re.VERBOSE
_PLAIN_TAGS = regex(rb"(?> \s*+ (?:%b) )*+ \s*+" % _PLAIN_TAG, _FLAGS)
_TAGS = regex(rb"(?> \s*+ (?:%b|%b) ){0,20}+" % (_TAG_WITH_SCORE, _PLAIN_TAG), _FLAGS)


def other_verdict(head: Head) -> str | None:
    """Ham, unsure or spam."""
    names = head.first.keys() & _OTHER_FILTERS.keys()
    if b"x-spam-verdict" in head.first:  # Then these two are spamnb's own.
        names -= {b"x-spam-flag", b"x-spam-status"}
    # The topmost was added last, so it is the least likely to be the sender's.
    for name, value in head.fields if names else ():
        if name in names:
            for start, verdict in _OTHER_FILTERS[name].items():
                if value.lstrip().lower().startswith(start):
                    return verdict
    return None


def is_tag_only(head: Head, prefix: bytes) -> bool:
    """Whether spamnb had it left in somebody's inbox, though it is spam."""
    return b"%b-%b" % (prefix, TAG_ONLY.lower().encode()) in head.first


def said_under(head: Head, prefix: bytes) -> tuple[str, float] | None:
    """The verdict and the score in headers like SpamAssassin's, whose names start so."""
    flag, status, verdict, number, level = (
        head.first.get(b"%b-%b" % (prefix, name), b"").strip().lower()
        for name in (b"flag", b"status", b"verdict", b"score", b"level")
    )
    if is_tag_only(head, prefix):
        flag = b""
    if not (said := flag or status or verdict):
        return None
    score = _STATED_SCORE.search(status) or _STATED_SCORE.match(number)
    word = "unsure" if verdict.startswith(b"unsure") else "ham"
    return (
        "spam" if said.startswith((b"yes", b"spam")) else word,
        float(score[1]) if score else level.count(b"*"),
    )


def tag_on_the_wire(tag: str) -> bytes:
    """The tag itself if it is ASCII, else one RFC 2047 encoded word."""
    written = tag.encode()
    return written if tag.isascii() else b"=?utf-8?b?%s?=" % b2a_base64(written, newline=False)


def untagged(subject: bytes, tag: str | None) -> bytes:
    """A raw subject less our own tag and the usual ones, such as `[SPAM]` or `***SPAM(5.1)***`."""
    subject = _less_tags(_less_own_tag(subject, tag))
    if subject.find(b"=?") < 0:
        return subject
    start, more = subject[:_MOST_DECODED_BYTES], subject[_MOST_DECODED_BYTES:]
    text = _decoded(start)
    rest = _less_tags(text.removeprefix((tag or "").encode()))
    if rest == text:
        return subject
    # The subject is best kept as its sender wrote it, so that untagged copies match.
    words = list(ENCODED_WORD.finditer(start))
    for word in words[:_MOST_TAG_WORDS]:
        if _decoded(start[word.end() :]) == rest:
            return subject[word.end() :].lstrip()
    return (rest if rest.isascii() else b"=?UTF-8?B?%b?=" % b2a_base64(rest, newline=False)) + more


def _less_own_tag(subject: bytes, tag: str | None) -> bytes:
    return subject.lstrip().removeprefix(tag_on_the_wire(tag)) if tag else subject


def _less_tags(subject: bytes) -> bytes:
    lower = subject.decode("latin-1").lower()
    # This is quick, and rules out most subjects.
    for pattern in (_TAGS, _PLAIN_TAGS) if "spam" in lower or "junk" in lower else ():
        tags = pattern.match(subject)
        assert tags is not None
        subject = subject[tags.end() :]
    return subject.lstrip()


def _decoded(subject: bytes) -> bytes:
    return decode_field(subject, b"").encode(errors="replace").lstrip()
