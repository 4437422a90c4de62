"""spamnb for Python programs."""

import os
from collections.abc import Iterable
from typing import get_args

from spamnb.errors import InputError
from spamnb.filter import Judge
from spamnb.learning.learner import FEW_MESSAGES, Changes, Learner
from spamnb.learning.lessons import Example, fingerprint_of, lessons_of
from spamnb.mail.envelope import make_envelope
from spamnb.mailboxes.messages import in_batches
from spamnb.policy.result import Result
from spamnb.reading.hashing import hasher_for
from spamnb.settings import Settings, find_config, load_settings
from spamnb.store.handle import Store
from spamnb.store.lesson import NO_ACCOUNT, Label, Lesson


class Filter:
    """An open model, from `open_model`. It holds no file, and needs no closing."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._judge = Judge(settings)

    def score(
        self,
        message: bytes,
        *,
        explain: bool = False,
        sender: str | None = None,
        recipients: str | Iterable[str] = (),
        client: str | None = None,
        helo: str | None = None,
        user: str | None = None,
    ) -> Result:
        """The verdict on any bytes. The other keywords give what is known of the envelope."""
        envelope = make_envelope(sender, recipients, client, helo, user)
        return self._judge.judge(_checked(message), envelope, explain=explain)

    def learn(
        self, messages: bytes | Iterable[bytes], label: Label, *, account: str = NO_ACCOUNT
    ) -> None:
        """Teach one message or many as "ham" or "spam"."""
        if label not in get_args(Label):
            raise InputError(f'the label must be "ham" or "spam", not {label!r}')
        lessons: list[Lesson] = []
        for batch in in_batches(_each(messages), len):
            examples = [Example("", message, label, account) for message in batch]
            lessons += lessons_of(examples, self._settings, hasher_for(len(lessons) + len(batch)))
        if bulk := len(lessons) > FEW_MESSAGES:
            # So many were not picked one by one, and may hold mistakes as a folder does.
            lessons = [lesson._replace(deliberate=False) for lesson in lessons]
        self._apply(Changes(learn=lessons, bulk=bulk))

    def forget(self, messages: bytes | Iterable[bytes], *, account: str | None = None) -> None:
        """Undo the lessons on one message or many: one account's, or else everyone's."""
        fingerprints = [fingerprint_of(message, self._settings) for message in _each(messages)]
        if fingerprints:
            bulk = len(fingerprints) > FEW_MESSAGES
            self._apply(Changes(forget=fingerprints, forget_account=account, bulk=bulk))

    def refresh(self) -> bool:
        """Take up what other programs have taught, and say whether there was anything."""
        return self._judge.refresh()

    def _apply(self, changes: Changes) -> None:
        Learner(self._settings, create=self._settings.model is None).apply(changes)
        self.refresh()


def open_model(location: str | os.PathLike[str] | None = None, *, create: bool = False) -> Filter:
    """Open a model, by default the one that the command would use. Raises SpamnbError."""
    flags = {"model": None if location is None else os.fspath(location)}
    settings = load_settings(flags, find_config())
    if create:
        Store(settings.model_location).model.create()
    return Filter(settings)


def _each(messages: bytes | Iterable[bytes]) -> Iterable[bytes]:
    return [messages] if isinstance(messages, bytes) else map(_checked, messages)


def _checked(message: object) -> bytes:
    if not isinstance(message, bytes):
        raise TypeError(f"a message is bytes, not {type(message).__name__}")
    return message
