"""Makes lessons of messages. No I/O, and any bytes are accepted."""

import time
from array import array
from collections.abc import Iterable

from spamnb.engine.model import packed, unpack_into
from spamnb.features.tokens import TOKENIZER_VERSION, message_tokens, token_hash
from spamnb.mail.fields import read_head
from spamnb.mail.identity import identity
from spamnb.settings import Settings
from spamnb.store.lesson import Label, Lesson


def make_lesson(message: bytes, label: Label, account: str, settings: Settings) -> Lesson:
    head = read_head(message)
    tokens = message_tokens(message, head, settings.header_prefix, settings.subject_tag)
    known_as = identity(message, head, settings.subject_tag)
    return Lesson(known_as, account, label, pack_tokens(tokens), TOKENIZER_VERSION, time.time())


def identify(message: bytes, settings: Settings) -> bytes:
    return identity(message, read_head(message), settings.subject_tag)


def pack_tokens(tokens: Iterable[bytes]) -> bytes:
    return packed(array("I", sorted(set(map(token_hash, tokens)))))


def hashes_of(lesson: Lesson) -> "array[int]":
    return unpack_into(array("I"), lesson.tokens)
