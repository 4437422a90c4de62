"""The only way to a verdict: verify, read, score, decide. So every command and listener agrees.

Opening and refreshing raise SpamnbError for the model, but never for the site data: see `problem`.
A message that cannot be scored is judged `unscored`. Deciding reads a recipient's site data when it
first needs it, and does no I/O at all after `warm_up` or `refresh`.
"""

import time
from collections import defaultdict, deque
from collections.abc import Awaitable, Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from importlib.util import find_spec
from typing import TYPE_CHECKING, NamedTuple, Protocol, TypeVar

from spamnb.errors import InputError, trace_of
from spamnb.mail.addresses import person
from spamnb.mail.envelope import Envelope
from spamnb.mail.recent import Recent, key_of
from spamnb.policy.correspondents import Sent, sent_by, store_sent
from spamnb.policy.decide import Case, Decided
from spamnb.policy.directory import Addressee
from spamnb.policy.hashed_names import HashedNames, today
from spamnb.policy.own_mail import ID_DOMAIN, is_own_mail
from spamnb.policy.result import Result
from spamnb.policy.site_data import SITE, SiteData, Thresholds, spellings
from spamnb.policy.standing import Standing
from spamnb.scoring.evidence import Evidence
from spamnb.scoring.scorer import Scorer
from spamnb.settings import Settings
from spamnb.store.handle import Store
from spamnb.store.kind import LastGood

if TYPE_CHECKING:
    from spamnb.verify.lists import Lists
    from spamnb.verify.verifier import Verifier

MOST_UNSAVED = 10_000

T = TypeVar("T")


class Offload(Protocol):
    def __call__(self, work: Callable[[], T], size: int, /) -> Awaitable[T]:
        """Does work on so many bytes without holding up the event loop. Raises OffloadError."""


class DnsFindings(NamedTuple):
    """The values of the headers in which we record what DNS said of a message."""

    results: str | None = None
    """That of our Authentication-Results, if `verify` is on."""
    listings: str | None = None
    """What the DNS lists said, if the site has any."""


NOT_ASKED = DnsFindings()


class Judged(NamedTuple):
    """The verdict on one copy of a message, and what it rests on."""

    result: Result
    evidence: Evidence
    dns: DnsFindings
    places: Sequence[int]
    """Which of the envelope's recipients the copy is for."""
    decided: Decided | None = None
    """What each person got, so that the history need not decide it again."""


def open_verifier(settings: Settings) -> "Verifier | None":
    """Raises InputError if the extra is missing or there is no DNS server to ask."""
    if not settings.verify:
        return None
    if not all(map(find_spec, ("dkim", "dns", "nacl", "spf"))):
        raise InputError("verify needs the extra of that name: pip install 'spamnb[verify]'")
    from spamnb.verify.verifier import Verifier

    return Verifier(settings)


def open_lists(settings: Settings) -> "Lists | None":
    """Raises InputError if the extra is missing or there is no DNS server to ask."""
    if not settings.dns_list:
        return None
    if not find_spec("dns"):
        raise InputError("dns_list needs the extra verify: pip install 'spamnb[verify]'")
    from spamnb.verify.lists import Lists

    return Lists(settings)


def list_problems(settings: Settings) -> dict[str, str]:
    """Why each DNS list that fails is not used, by its name. It blocks, and raises InputError."""
    if not (lists := open_lists(settings)):
        return {}
    from spamnb.verify.lookup import wait_for

    return wait_for(lists.problems())


async def _inline(work: Callable[[], T], size: int, /) -> T:
    return work()


class Judge:
    def __init__(self, settings: Settings, previous: "Judge | None" = None) -> None:
        """`previous` hands on its last good site data, and what it has not saved yet."""
        self.scorer: Scorer = Scorer(settings, previous.scorer if previous else None)
        self._settings, self._verifier = settings, open_verifier(settings)
        self._lists = open_lists(settings)
        self._thresholds = Thresholds(settings.spam_score, settings.unsure_score)
        self._can_prove = bool(settings.trusted_ids)
        self.site: SiteData = SiteData(Store(settings.model_location).site_data)
        self._unsaved: deque[Sent] = deque(maxlen=MOST_UNSAVED)
        self._saving = LastGood()
        self._recent: Recent[tuple[DnsFindings, Evidence]] = Recent()
        if previous and previous.site.store.location == self.site.store.location:
            previous.site.store = self.site.store
            self.site, self._unsaved = previous.site, previous._unsaved

    @property
    def problem(self) -> str | None:
        """Why the site data cannot be read or written just now."""
        unsaved = self._saving.problem
        return self.site.problem or (unsaved and f"correspondents are not being saved: {unsaved}")

    def warm_up(self) -> None:
        """Get ready for many messages."""
        self.scorer.warm_up()
        self.site.refresh()

    def refresh(self) -> bool:
        """Save what was noted, take up new site data and a new model, and say if there was any."""
        changed = self.site.refresh()
        if self._unsaved:
            self.save_sent()
            changed |= self.site.refresh()
        if changed := self.scorer.refresh() or changed:
            self._recent = Recent()
        return changed

    def judge(self, message: bytes, envelope: Envelope, *, explain: bool = False) -> Result:
        return self.judge_all([message], envelope, explain=explain)[0].result

    def judge_all(
        self, messages: Sequence[bytes], envelope: Envelope, *, explain: bool = False
    ) -> list[Judged]:
        """One copy of each, for all the recipients. It blocks while DNS is asked."""
        everyone, found = range(len(envelope.recipients)), [NOT_ASKED] * len(messages)
        if self._verifier or self._lists:
            from spamnb.verify.lookup import wait_for

            found = [wait_for(self._ask_dns(each, envelope, _inline)) for each in messages]
            messages = list(map(self._with_listings, messages, found))
        verified = [each.results for each in found]
        scored = self.scorer.score_all(messages, verified, explain=explain, envelope=envelope)
        scored = list(map(self._if_own, messages, scored))
        return [
            Judged(self.decide(evidence, envelope), evidence, dns, everyone)
            for evidence, dns in zip(scored, found, strict=True)
        ]

    async def judge_copies(
        self,
        message: bytes,
        envelope: Envelope,
        offload: Offload,
        *,
        apart: bool,
        explain: bool,
        dns: DnsFindings | None = None,
    ) -> tuple[list[Judged], float]:
        """The copies, and the seconds that scoring and deciding took. It never raises.

        With `apart` there is a copy for each group of equal decisions, and otherwise one.
        `dns` is what was found of it earlier, and need not be asked again.
        """
        # Taken now, so that what an old model finds is not kept for a new one.
        recent, recipients = self._recent, envelope.recipients
        key = key_of(message, envelope, dns, explain)
        if known := recent.get(key, recipients):
            began, (dns, evidence) = time.monotonic(), known
        else:
            dns = dns or await self._ask_dns(message, envelope, offload)
            began = time.monotonic()
            evidence = await self._score(message, envelope, offload, dns, explain)
            if key and not evidence.fault:
                recent.put(key, recipients, (dns, evidence))
        everyone, decided = list(range(len(recipients))), None
        try:
            case = self._case(evidence, envelope)
            if apart:
                groups: dict[Result, list[int]] = defaultdict(list)
                for place, addressee in enumerate(self.addressees(envelope)):
                    groups[self._decide_for(case, addressee)].append(place)
            else:
                groups = {self._decide_shared(case): everyone}
            decided = case.decided
        except Exception as error:
            fault = f"internal error ({type(error).__name__})"
            evidence = evidence._replace(fault=fault, trace=trace_of(error))
            groups = {Result.unscored(fault, evidence.model): everyone}
        copies = [Judged(each, evidence, dns, places, decided) for each, places in groups.items()]
        return copies, time.monotonic() - began

    def decide(self, evidence: Evidence, envelope: Envelope) -> Result:
        """For one copy that goes to all the recipients: the most lenient of their verdicts."""
        return self._decide_shared(self._case(evidence, envelope))

    def decide_each(self, evidence: Evidence, envelope: Envelope) -> list[Result]:
        """For a copy to each recipient, in their order."""
        case = self._case(evidence, envelope)
        return [self._decide_for(case, each) for each in self.addressees(envelope)]

    def decide_alone(
        self,
        evidence: Evidence,
        envelope: Envelope,
        addressees: Iterable[Addressee],
        decided: Decided | None = None,
    ) -> list[dict[str, Result]]:
        """For each addressee, the people whose mail it is, and what each would have got alone."""
        case = self._case(evidence, envelope)
        case.decided |= decided or {}
        return [
            {name: self._decide(case, name, each.address) for name in each.readers}
            for each in addressees
        ]

    def is_unproven(self, evidence: Evidence, envelope: Envelope) -> bool:
        """Whether a rule that allows its sender's address would do nothing for it."""
        return self._case(evidence, envelope).is_unproven()

    def addressees(self, envelope: Envelope) -> list[Addressee]:
        """Whom each recipient stands for, in their order."""
        directory, aliases = self.site.directory(), dict(envelope.expanded)
        site = self._settings.domain, self._settings.recipient_delimiter, self.site.is_set_up
        found = []
        for recipient in envelope.recipients:
            addressee = directory.find(recipient, *site)
            if aliases.get(recipient, recipient) != recipient:
                alias = directory.find(aliases[recipient], *site).address
                # What a colleague passes on does not bring her rules along.
                if alias not in directory.accounts:
                    addressee = addressee._replace(address=alias)
            found.append(addressee)
        return found

    def with_aliases(self, envelope: Envelope, named: Iterable[str]) -> Envelope:
        """For addresses that a sender can have written. Each counts only for its known readers."""
        if not (found := self.addressees(Envelope(recipients=tuple(named)))):
            return envelope
        aliases = {reader: each.address for each in found for reader in each.readers}
        people = zip(envelope.recipients, self.addressees(envelope), strict=True)
        expanded = ((each, aliases[who.address]) for each, who in people if who.address in aliases)
        return envelope._replace(expanded=tuple(expanded))

    def note_sent(self, evidence: Evidence, envelope: Envelope) -> None:
        """Keep in mind whom an authenticated user wrote to, until `save_sent` stores it."""
        teaches = envelope.user and not evidence.fault
        if teaches and (sent := sent_by(evidence.sender, envelope, self._settings)):
            self._unsaved.append(sent)

    def save_sent(self) -> None:
        """What cannot be stored now is kept for the next call."""
        # A write to site data that is gone would make it anew, and so end the last good copy.
        if self.site.problem:
            return
        sents = []
        with suppress(IndexError):
            while True:
                sents.append(self._unsaved.popleft())
        if not self._saving.attempt(lambda: store_sent(sents, self.site.store, today())):
            self._unsaved.extend(sents)

    async def _ask_dns(self, message: bytes, envelope: Envelope, offload: Offload) -> DnsFindings:
        """What `verify` and the lists find. They ask side by side, and so share their time."""
        verifier, lists = self._verifier, self._lists
        if not lists:
            return DnsFindings(await verifier.results(message, envelope)) if verifier else NOT_ASKED
        import asyncio

        from spamnb.verify.list_names import Names, names_in

        try:
            find = partial(names_in, message, envelope, self._settings)
            names = await offload(find, len(message))
        except Exception:
            # Scoring reads the message too, and reports what is wrong with that.
            names = Names()
        if not verifier:
            return DnsFindings(None, await lists.listings(names))
        both = asyncio.gather(verifier.results(message, envelope), lists.listings(names))
        return DnsFindings(*await both)

    async def _score(
        self, message: bytes, envelope: Envelope, offload: Offload, dns: DnsFindings, explain: bool
    ) -> Evidence:
        # It needs asyncio, which is too slow to import for a single message.
        from spamnb.offload import OffloadError

        def score() -> Evidence:
            recorded = self._with_listings(message, dns)
            return self.scorer.score(recorded, dns.results, explain=explain, envelope=envelope)

        try:
            return self._if_own(message, await offload(score, len(message)))
        except OffloadError as error:
            fault = "scoring took too long or failed"
            return Evidence(self.scorer.model_name, fault=fault, trace=str(error))

    def _with_listings(self, message: bytes, dns: DnsFindings) -> bytes:
        """Scoring reads the header that training will read. Any in the message stands below it."""
        if not dns.listings:
            return message
        from spamnb.reading.listings import with_listings

        return with_listings(message, dns.listings, self._settings)

    def _if_own(self, message: bytes, evidence: Evidence) -> Evidence:
        """Without its tokens, the history cannot teach it."""
        claims = evidence.sender.message_id.endswith(ID_DOMAIN)
        if claims and is_own_mail(message, self.site.mark_key):
            return evidence._replace(own=True, gtube=False, tokens=b"")
        return evidence

    def _case(self, evidence: Evidence, envelope: Envelope) -> Case:
        standing = Standing(evidence.sender, self.scorer.model.memory, today(), self._can_prove)
        return Case(evidence, envelope, self._thresholds, standing, self._sent_by)

    def _sent_by(self, address: str) -> HashedNames | None:
        return self.site.profile(person(address, self._settings.domain)).sent

    def _decide_shared(self, case: Case) -> Result:
        if not case.envelope.recipients:
            return self._decide(case, SITE)
        addressees = set(self.addressees(case.envelope))
        if len(addressees) == 1:
            return self._decide_for(case, addressees.pop())
        results: dict[str, Result] = {}
        for each in sorted(addressees):
            results |= self._of_deciders(case, each)
        return case.share(results, self._decide(case, SITE))

    def _decide_for(self, case: Case, addressee: Addressee) -> Result:
        results = self._of_deciders(case, addressee)
        return case.share(results, None) if len(results) > 1 else results.popitem()[1]

    def _of_deciders(self, case: Case, addressee: Addressee) -> dict[str, Result]:
        return {name: self._decide(case, name, addressee.address) for name in addressee.deciders}

    def _decide(self, case: Case, user: str, address: str = "") -> Result:
        """`address` is the one under which the message came for them."""
        if result := case.decided.get((user, address)):
            return result
        profile = self.site.profile(user)
        if address not in ("", user):
            alias = self.site.profile(address)
            thresholds = profile.thresholds or alias.thresholds
            profile = profile._replace(thresholds=thresholds, alias_rules=alias.rules)
        result = case.decide(spellings(user, self._settings.domain), profile)
        # A rule that could not be read might have allowed it.
        result = result if self.site.known else replace(result, may_reject=False)
        return case.decided.setdefault((user, address), result)
