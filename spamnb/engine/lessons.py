"""Makes lessons of messages. No I/O, and any bytes are accepted."""

import time
from array import array

from spamnb.engine.model import packed, unpack_into
from spamnb.features.hashing import Hasher, hashes
from spamnb.features.tokens import TOKENIZER_VERSION, message_tokens
from spamnb.mail.fields import read_head
from spamnb.mail.identity import identity
from spamnb.settings import Settings
from spamnb.store.lesson import Label, Lesson

MANY_MESSAGES = 50


def make_lesson(
    message: bytes, label: Label, account: str, settings: Settings, hasher: Hasher = hashes
) -> Lesson:
    head = read_head(message)
    tokens = message_tokens(message, head, settings.header_prefix, settings.subject_tag)
    known_as = identity(message, head, settings.subject_tag)
    return Lesson(known_as, account, label, packed(hasher(tokens)), TOKENIZER_VERSION, time.time())


def identify(message: bytes, settings: Settings) -> bytes:
    return identity(message, read_head(message), settings.subject_tag)


def hasher_for(messages: int) -> Hasher:
    """Either gives the same hashes. For many messages, numpy's import pays for itself."""
    if messages < MANY_MESSAGES:
        return hashes
    from spamnb.features import bulk_hashing

    return bulk_hashing.hashes


def hashes_of(lesson: Lesson) -> "array[int]":
    return unpack_into(array("I"), lesson.tokens)
