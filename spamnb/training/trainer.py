"""One run of `train` or `forget`: reads the mail, then changes the model in one transaction."""

import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache
from itertools import chain, groupby

from spamnb.errors import InputError, ModelError, SpamnbError
from spamnb.learning.accounts import Accounts
from spamnb.learning.learner import FEW_MESSAGES, Changes, Learned, Learner, StaleError
from spamnb.learning.lessons import Example, SourcedLesson, fingerprint_of
from spamnb.mail.wrappers import unwrapped
from spamnb.mailboxes.base import Account, Folder
from spamnb.mailboxes.imap.providers import results_names_for
from spamnb.mailboxes.messages import Skipped, Unreadable
from spamnb.mailboxes.paths import check_paths
from spamnb.mailboxes.roles import is_called
from spamnb.mailboxes.sources import Sources
from spamnb.policy.correspondents import remember
from spamnb.policy.own_mail import OwnMail
from spamnb.policy.site_data import learn_addresses
from spamnb.settings import Settings
from spamnb.store.handle import Store
from spamnb.store.lesson import NO_ACCOUNT
from spamnb.training.checkpoints import Checkpoint
from spamnb.training.collect import Lessons, collect, make_lessons
from spamnb.training.named import PathReader
from spamnb.training.observer import Observer
from spamnb.training.scan import FolderCounts, Scan, Scanned

# How often a run starts over because another trainer got in first.
MAX_RESTARTS = 5
# The model has only hashes, so a warning finds a token's spelling in a few small messages.
SAMPLES_PER_LABEL = 3
LARGEST_SAMPLE = 1 << 18


@dataclass(frozen=True)
class TrainOptions:
    """What a `train` command asks for."""

    ham: Sequence[str] = ()
    spam: Sequence[str] = ()
    mailboxes: Sequence[str] = ()
    account: str = NO_ACCOUNT
    attached: bool = False
    missing_ok: bool = False
    algorithm: str | None = None
    rebuild: bool = False
    jobs: int | None = None

    @property
    def names_mail(self) -> bool:
        return bool(self.ham or self.spam or self.mailboxes)


@dataclass
class Plan:
    """What was read, and the changes that follow from it."""

    changes: Changes
    accounts: Sequence[Account]
    scans: Sequence[Scanned]
    named: Sequence[SourcedLesson]
    """For a new plan, since standard input cannot be read twice."""
    copies: int
    overflow: int
    """The oldest mail of a label that had more than max_lessons."""
    correspondents: int = 0
    """How many were new, once the plan is applied."""

    @property
    def folders(self) -> dict[str, dict[str, FolderCounts]]:
        """By account, then by folder name."""
        return {scan.account: scan.folders for scan in self.scans}


class Trainer:
    def __init__(
        self, options: TrainOptions, learner: Learner, settings: Settings, observer: Observer
    ) -> None:
        """Raises InputError if a path is missing."""
        check_paths([*options.ham, *options.spam])
        self._sources = Sources(options.mailboxes, settings, options.missing_ok)
        self.learner = learner
        self._options = options
        self._settings = settings
        self._observer = observer
        self._person = Accounts(settings.domain).name
        self._samples: dict[str, list[bytes]] = {"ham": [], "spam": []}
        self._warned: set[str] = set()
        self._unreadable: list[Skipped] = []
        """Where the last search for accounts and their folders could not look."""

    def plan(self) -> Plan:
        """Read all that the options name."""
        options, settings, observer = self._options, self._settings, self._observer
        accounts = self.accounts()
        if options.rebuild and self._unreadable:
            self._refuse_to_drop_unreadable()
        if options.mailboxes and not (accounts or options.missing_ok):
            raise InputError(
                f"found no Maildir or mbox in {', '.join(options.mailboxes)}; "
                "a plain folder of messages goes to --ham or --spam"
            )
        ham = PathReader(options.ham, settings, observer, options.attached)
        spam = PathReader(options.spam, settings, observer, options.attached)
        account = self._person(options.account)
        named = chain(ham.examples("ham", account), spam.examples("spam", account))
        changes = Changes(
            algorithm=options.algorithm, rebuild=options.rebuild and options.names_mail
        )
        plan = self._read(accounts, changes, named)
        changes = plan.changes
        changes.bulk |= ham.bulk or spam.bulk or not options.names_mail
        changes.routine = bool(accounts)
        if changes.rebuild and not changes.learn:
            raise InputError("--rebuild found no mail to learn from, so the model stays as it is")
        if changes.rebuild and (missed := ham.unreadable + spam.unreadable) and self._has_lessons():
            # No checkpoint says which lessons came from these, so they cannot be kept.
            raise InputError(
                f"--rebuild would drop what {missed[0].source} has taught, so the model stays "
                "as it is; make that readable or leave it out, and run this again"
            )
        changes.refit = options.rebuild and not options.names_mail
        if changes.refit:
            observer.note("no mail is named, so --rebuild keeps the lessons and fits them anew")
        self._check_junk_folders(plan)
        return plan

    def update(self, accounts: Sequence[Account]) -> Iterator[tuple[Plan, Learned]]:
        """Learn what has changed in some of the accounts, if anything has."""
        plan = self._read(accounts, Changes())
        if plan.changes.learn or plan.changes.checkpoints:
            self._observer.working("Fitting the model")
            yield self.apply(plan)

    def apply(self, plan: Plan) -> tuple[Plan, Learned]:
        """If another trainer has read an account meanwhile, a new plan takes this one's place."""
        for _ in range(MAX_RESTARTS):
            try:
                return plan, self._commit(plan)
            except StaleError:
                plan = self._read(plan.accounts, plan.changes, made=plan.named)
        return plan, self._commit(plan)

    def accounts(self) -> list[Account]:
        options = self._options
        self._unreadable = []
        found = self._sources.accounts(self._note_skip)
        if options.account and len(found) > len(options.mailboxes):
            raise InputError(f"--account names one account, but --mailbox finds {len(found)}")
        folders: dict[str, list[Folder]] = {}
        for each in found:
            folders.setdefault(self._person(options.account or each.name), []).extend(each.folders)
        return [Account(name, folders[name]) for name in sorted(folders)]

    def close(self) -> None:
        self._sources.close()

    def _note_skip(self, skipped: Skipped) -> None:
        if isinstance(skipped, Unreadable):
            self._unreadable.append(skipped)
        self._observer.skipped(skipped)

    def _has_lessons(self) -> bool:
        try:
            with Store(self._settings.model_location).model.reading() as view:
                return any(view.lessons(skip_damaged=True))
        except ModelError:
            return False

    def _refuse_to_drop_unreadable(self) -> None:
        try:
            stored = self.learner.all_checkpoints().values()
        except ModelError:
            return
        folders = (Checkpoint(each, self._settings).folders for each in stored)
        taught = [f"{at}/" for each in folders for at, state in each.items() if state.taught]
        for path, reason in self._unreadable:
            if any(location.startswith(f"{path}/") for location in taught):
                raise InputError(f"--rebuild would drop the lessons of {path}, which {reason}")

    def _stored_checkpoint(self, account: str, rebuild: bool) -> bytes:
        try:
            return self.learner.checkpoints(account)
        except ModelError:
            if rebuild:
                return b""
            raise

    def _read(
        self,
        accounts: Sequence[Account],
        asked: Changes,
        named: Iterable[Example] = (),
        made: Iterable[SourcedLesson] = (),
    ) -> Plan:
        settings, observer, started = self._settings, self._observer, time.time()
        earlier = {
            each.name: self._stored_checkpoint(each.name, asked.rebuild) for each in accounts
        }
        scans = {
            name: Scan(account, Checkpoint(stored, settings), settings, observer, asked.rebuild)
            for account, (name, stored) in zip(accounts, earlier.items(), strict=True)
        }
        own, found = OwnMail(settings), chain(named, *map(Scan.examples, scans.values()))
        examples = (self._sample(each) for each in found if each.data not in own)
        lessons, done = self._gather(chain(made, self._lessons(examples)), scans, started)
        learn = [*lessons.by_label["ham"], *lessons.by_label["spam"]]
        earlier = dict.fromkeys(earlier, b"") if asked.rebuild else earlier
        changes = replace(
            asked,
            learn=learn,
            deleted=[(each, scan.account) for scan in done for each in scan.deleted],
            keep={(each, scan.account) for scan in done for each in scan.missed},
            heal={scan.account: scan.healing for scan in done if scan.healing},
            checkpoints=_new_checkpoints(done, earlier),
            read_from=earlier,
            bulk=asked.bulk or len(learn) + lessons.copies + lessons.overflow > FEW_MESSAGES,
        )
        return Plan(changes, accounts, done, lessons.named, lessons.copies, lessons.overflow)

    def _gather(
        self, made: Iterable[SourcedLesson], scans: dict[str, Scan], started: float
    ) -> tuple[Lessons, list[Scanned]]:
        """Each scan is let go once its lessons are made, since it holds more than they do."""
        settings, lessons, done = self._settings, Lessons(), []
        # A site's mail has few distinct sets of facts, and each needs only one copy.
        shared = cache(lambda facts: facts)
        for account, group in groupby(made, lambda each: each.lesson.account):
            scan = scans.pop(account, None)
            noted = (scan.noted(each) if scan else each for each in group)
            collected = collect(noted, settings, self._observer)
            false_rescues = scan.drop_false_rescues() if scan else ()
            # A move that the Dovecot hook reports during this run is then the later word.
            collected.taught = [
                SourcedLesson(source, lesson._replace(time=started, facts=shared(lesson.facts)))
                for source, lesson in collected.taught
                if source not in false_rescues
            ]
            lessons.add(collected, settings.max_lessons)
            found = scan.origins if scan else ()
            lessons.named += (each for each in collected.taught if each.source not in found)
            if scan:
                done.append(scan.finish(collected.disputed))
        for scan in scans.values():
            scan.drop_false_rescues()
            done.append(scan.finish(disputed=()))
        lessons.drop_oldest(settings.max_lessons)
        return lessons, sorted(done, key=lambda each: each.account)

    def _lessons(self, examples: Iterator[Example]) -> Iterator[SourcedLesson]:
        """A provider's checks of the sender are believed only in the mail that it holds."""
        settings = self._settings
        for names, group in groupby(examples, lambda one: results_names_for(one.source)):
            trusted = (*settings.trust_results, *names)
            trusting = replace(settings, trust_results=trusted) if names else settings
            yield from make_lessons(group, trusting, self._options.jobs)

    def _commit(self, plan: Plan) -> Learned:
        sent = [each for scan in plan.scans for each in scan.sent.values()]
        uses = [each for scan in plan.scans for each in scan.uses]
        if sent or uses:
            # This comes first, since the checkpoints will say that it is done.
            try:
                if not (store := Store(self._settings.model_location)).model.exists():
                    self.learner.apply(Changes())
                learn_addresses(uses, store.site_data)
                plan.correspondents = remember(sent, self._settings)
            except SpamnbError as error:
                self._observer.note(f"{error}; the next run reads the sent mail again")
                scans = map(self._without_sent, plan.scans)
                plan.changes.checkpoints = _new_checkpoints(scans, plan.changes.read_from)
        learned = self.learner.apply(plan.changes)
        if unnamed := {
            key: learned.giveaways[key] for key in learned.giveaways.keys() - self._warned
        }:
            from spamnb.learning.status import giveaway_warnings

            self._warned |= unnamed.keys()
            samples = [unwrapped(data) for each in self._samples.values() for data in each]
            for warning in giveaway_warnings(unnamed, samples, self._settings):
                self._observer.note(warning)
        return learned

    def _without_sent(self, scan: Scanned) -> Scanned:
        checkpoint = Checkpoint(scan.checkpoint, self._settings)
        checkpoint.read_again(scan.sent)
        return scan._replace(checkpoint=checkpoint.dump())

    def _sample(self, example: Example) -> Example:
        samples = self._samples[example.label]
        if len(samples) < SAMPLES_PER_LABEL and len(example.data) <= LARGEST_SAMPLE:
            samples.append(example.data)
        return example

    def _check_junk_folders(self, plan: Plan) -> None:
        folders = {name for folders in plan.folders.values() for name in folders}
        for name in self._settings.junk_folder if folders else ():
            if not any(is_called(folder, name) for folder in folders):
                self._observer.note(f"junk_folder: no folder is called {name}")


def _new_checkpoints(scans: Iterable[Scanned], earlier: Mapping[str, bytes]) -> dict[str, bytes]:
    return {one.account: one.checkpoint for one in scans if one.checkpoint != earlier[one.account]}


def forgetting(
    paths: Sequence[str],
    account: str | None,
    settings: Settings,
    observer: Observer,
    attached: bool = False,
) -> Changes:
    """What forgets the messages at `paths`, or with no paths, all that `account` taught."""
    check_paths(paths)
    reader = PathReader(paths, settings, observer, attached)
    fingerprints = {fingerprint_of(data, settings) for _, data in reader.messages()}
    return Changes(
        forget=sorted(fingerprints),
        # Paths that hold no mail must not turn into a request to forget the whole account.
        forget_account=account if fingerprints or not paths else None,
        bulk=reader.bulk or len(fingerprints) > FEW_MESSAGES or not paths,
    )
