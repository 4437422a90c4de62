"""What `train` and `forget` print."""

import os
from collections import Counter
from collections.abc import Mapping

from spamnb.cli.output.terminal import say, warn
from spamnb.learning.learner import Learned
from spamnb.mailboxes.roles import Role
from spamnb.store.lesson import Label
from spamnb.training.scan import FolderCounts
from spamnb.training.trainer import Plan

_REMARKS = {
    Role.DOUBTFUL: " (if it holds spam, name it with --junk-folder)",
    Role.COPIES: " (it repeats other folders)",
}


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def _by_label(counts: Counter[Label]) -> str:
    return f"{counts['ham']:,} ham and {counts['spam']:,} spam"


def output_is_discarded() -> bool:
    return os.path.samestat(os.fstat(1), os.stat(os.devnull))


def say_folders(accounts: Mapping[str, Mapping[str, FolderCounts]]) -> None:
    """Print each folder's label and count. Names come last, since their widths differ by script."""
    for account, folders in accounts.items():
        say(f"Account {account}")
        say(f"  {'Label':5}  {'Messages':>9}  {'New':>9}  {'Unseen':>7}  Folder")
        for name, counts in sorted(folders.items(), key=lambda row: _folder_order(*row)):
            label = counts.role.label
            new, unseen = (f"{counts.new:,}", f"{counts.unseen:,}") if label else ("-", "-")
            why = _REMARKS.get(counts.role, "")
            say(f"  {label or 'skip':5}  {counts.messages:9,}  {new:>9}  {unseen:>7}  {name}{why}")
        say()
    unseen_in_all = sum(each.unseen for folders in accounts.values() for each in folders.values())
    if unseen_in_all:
        say(
            f"Left out {counted(unseen_in_all, 'unseen message')}, "
            "sorted by the filter alone so far."
        )


def _folder_order(name: str, counts: FolderCounts) -> tuple[int, str]:
    return ("ham", "spam", None).index(counts.role.label), name.casefold()


def say_plan(plan: Plan, skips: int, location: str) -> None:
    rebuild = ", in place of all earlier lessons" if plan.changes.rebuild else ""
    labels = Counter(lesson.label for lesson in plan.changes.learn)
    say(f"Would teach {_by_label(labels)}{rebuild}.")
    if kept := len(plan.changes.keep):
        say(f"Would still keep those on {counted(kept, 'message')} that could not be read.")
    if deleted := len(plan.changes.deleted):
        say(f"Would take back the weak lessons on {counted(deleted, 'deleted message')}.")
    if sent := sum(len(scan.sent) for scan in plan.scans):
        say(f"Would note the recipients of {counted(sent, 'sent message')} as correspondents.")
    _say_skips_and_model(skips, location)
    say("This was a dry run: nothing has changed.")


def say_training(plan: Plan, result: Learned, skips: int, location: str) -> None:
    for sentence in _describe_learning(plan, result):
        say(sentence)
    _say_ending(result, skips, location)
    _say_holds(result)


def say_update(plan: Plan, result: Learned) -> None:
    """Print one line for a round of --watch, if it taught anything."""
    if result.learned + result.relabelled + result.held or result.taken_back + result.cleared_out:
        taught = {lesson.account for lesson in plan.changes.learn}
        accounts = sorted(taught.union(account for _, account in plan.changes.deleted))
        sentences = [*_describe_learning(plan, result), f"The model holds {_holdings(result)}"]
        say(f"{', '.join(accounts)}: {' '.join(sentences)}")
    if result.held.total():
        _say_holds(result)


def say_forgetting(result: Learned, account: str | None, skips: int, location: str) -> None:
    whose = f" of the account {account}" if account else ""
    if result.forgotten:
        say(f"Forgot {counted(result.forgotten, 'lesson')}{whose}.")
    else:
        say(f"Forgot nothing: the model has no such lesson{whose}.")
    if result.remains:
        warn(f"warning: {result.remains}")
    if result.nearest_account:
        say(f"Did you mean the account {result.nearest_account}?")
    _say_ending(result, skips, location)


def _describe_learning(plan: Plan, result: Learned) -> list[str]:
    """A sentence for each thing that happened."""
    sentences = []
    if result.learned.total():
        sentences.append(f"Learned {_by_label(result.learned)}.")
    sentences += [
        f"Relabelled {counted(number, 'message')} as {label}."
        for label, number in sorted(result.relabelled.items())
        if number
    ]
    if result.held.total():
        held = " and ".join(
            f"{number:,} {label}" for label, number in sorted((+result.held).items())
        )
        sentences.append(f"Held {held}, which do not count for now.")
    if result.taken_back:
        sentences.append(f"Took back {counted(result.taken_back, 'weak ham lesson')}.")
    if result.cleared_out:
        sentences.append(
            f"Kept {counted(result.cleared_out, 'lesson')} on mail that has gone, "
            "since so much at once was probably moved away."
        )
    if not sentences:
        sentences.append("Learned nothing new.")
    if plan.correspondents:
        sentences.append(f"Noted {counted(plan.correspondents, 'new correspondent')}.")
    return sentences + _describe_the_rest(plan, result)


def _describe_the_rest(plan: Plan, result: Learned) -> list[str]:
    sentences = []
    if result.repaired:
        sentences.append(
            f"Left out {counted(result.forgotten, 'damaged lesson')}; "
            "the next run with --mailbox reads all mail again."
        )
    if result.kept:
        sentences.append(f"Kept {counted(result.kept, 'lesson')} on mail that could not be read.")
    if result.unchanged:
        sentences.append(f"Already knew {counted(result.unchanged, 'message')}.")
    if result.overruled:
        sentences.append(
            f"Overruled {counted(result.overruled, 'lesson')}: a deliberate one wins, then one "
            "given with no account, and otherwise the accounts vote, where a tie is ham "
            "(`spamnb forget` removes a message's lessons)."
        )
    if plan.copies:
        sentences.append(f"Passed over {counted(plan.copies, 'duplicate')}.")
    if expired := result.expired + plan.overflow:
        sentences.append(f"Dropped {counted(expired, 'old lesson')} to stay within max_lessons.")
    return sentences


def _say_holds(result: Learned) -> None:
    for hold in result.holds:
        if not output_is_discarded():
            say(hold.advice)
        elif result.held.total():
            # Dovecot logs what its hook writes here.
            warn(hold.advice)


def _say_skips_and_model(skips: int, location: str) -> None:
    if skips:
        say(f"Skipped {skips:,}, named above.")
    say(f"Model: {location}")


def _say_ending(result: Learned, skips: int, location: str) -> None:
    _say_skips_and_model(skips, location)
    say(f"It holds {_holdings(result)}")
    if not result.ready:
        say("Until then, the starter model answers.")


def _holdings(result: Learned) -> str:
    state = "is ready" if result.ready else f"needs {result.missing}"
    return f"{result.ham:,} ham and {result.spam:,} spam, and {state}."
