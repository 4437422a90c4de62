"""What `setup` and `doctor` say of the office around spamnb: its POP3, aliases and old filter."""

import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from spamnb.errors import ModelError, TemporaryError
from spamnb.settings import Settings
from spamnb.setup import aliases, config, dns_lists, names, old_filter, pop3, system
from spamnb.setup.changes import file_at
from spamnb.setup.dovecot import Dovecot
from spamnb.setup.plan import SetupPlan
from spamnb.setup.postfix import Postfix
from spamnb.setup.probes import Finding, named
from spamnb.setup.system import StepError


def examine(settings: Settings, trial: bool) -> Iterator[Finding]:
    """Other checks report a server or a store that cannot be read."""
    if os.geteuid() != 0:
        return
    if system.is_installed("postconf"):
        with suppress(StepError):
            postfix = Postfix()
            yield from old_filter.advice(postfix, settings, trial)
            yield from aliases.advice(postfix, settings.domain)
    if not trial and (readers := _pop3_readers(settings)):
        yield from pop3.advice(readers)


def _pop3_readers(settings: Settings) -> pop3.Readers | None:
    with suppress(StepError, ModelError, TemporaryError):
        return pop3.readers(Dovecot(), settings)
    return None


def planned_settings(plan: SetupPlan) -> Settings:
    path = Path(plan.record.config)
    file = next((each.after for each in plan.changes if each.path == path), file_at(path))
    assert file
    return config.settings_in(file, path)


def complete(plan: SetupPlan, settings: Settings, has_asked: bool) -> None:
    """Add to the plan's steps and notes. What the postmaster has declined is not offered again."""
    trial = plan.record.trial
    if has_asked and plan.offers_lists:
        plan.notes = [note for note in plan.notes if not note.startswith(dns_lists.OFFER)]
    if settings.protected_name or not has_asked:
        plan.notes.append(names.summary(settings.protected_name) or names.HOW_TO_CHOOSE)
    for finding in old_filter.advice(Postfix(), settings, trial):
        if finding.mend:
            plan.notes.append(f"Warning: {finding.detail}. To mend it:\n{finding.mend}")
    readers = None if trial else _pop3_readers(settings)
    if not (readers and readers.only_pop3):
        return
    plan.steps.append(f"Leave flagged mail in the inbox, marked, for {named(readers.only_pop3)}.")
    plan.notes.append(
        "POP3 shows no Junk folder, so those who use only POP3 keep spam in the inbox. What "
        "is in their Junk already stays there. To have someone's spam filed after all:\n"
        "spamnb user set ADDRESS --no-tag-only"
    )
