"""What counts towards `outgoing_limit`: which of a user's mail is spam, and who is a stranger.

No header excuses a message, but links that lead only to the site and its profiles do. Only
`SentSpam` does I/O, once the starter is loaded.
"""

from collections.abc import Sequence
from dataclasses import replace
from functools import cache, cached_property

from spamnb.errors import SpamnbError
from spamnb.mail.addresses import domain_of, normal_address, person
from spamnb.mail.envelope import Envelope
from spamnb.policy.correspondents import is_spammy
from spamnb.policy.hashed_names import HashedNames, address_key, today
from spamnb.reading.hashing import hashes
from spamnb.reading.read import Reading, read_all
from spamnb.reading.sender.keys import sender_key
from spamnb.reading.tokens import words_from
from spamnb.regex import regex
from spamnb.scoring.evidence import Evidence
from spamnb.scoring.format import Model
from spamnb.scoring.memory import Memory, Proof
from spamnb.scoring.scorer import Scorer
from spamnb.scoring.starter import load_starter
from spamnb.scoring.weigher import Weigher
from spamnb.settings import Settings

# From this score, a message needs no second opinion.
BLATANT = 15.0
# A harmless first message must not turn its victims into correspondents at once.
DAYS_AS_A_STRANGER = 7

# A newsletter's footer links to the firm's pages there.
_PROFILES = frozenset(
    ("facebook.com", "instagram.com", "linkedin.com", "twitter.com", "x.com", "youtube.com")
)
# With one of these before the @, a mail server may send the message on to another domain.
_ROUTED = regex(r"[%!@]")
_DOMAIN_OF_AN_ADDRESS = regex(rb"(?<=\w)@((?:[\w-]{1,63}+\.){1,8}[a-z]{2,63}+)")


def counts_as_spam(
    message: bytes, evidence: Evidence, envelope: Envelope, settings: Settings
) -> bool:
    """A site's model flags many newsletters and trusts its own users, so the starter has a say."""
    if evidence.score >= BLATANT or evidence.is_test:
        return True
    [reading] = read_all([message], settings, tokenize=False, envelope=envelope)
    if _leads_only_here(reading, settings.domain):
        return False
    needed = Settings.unsure_score if is_spammy(evidence, settings) else Settings.spam_score
    return _starter_score(reading) >= needed


def _leads_only_here(reading: Reading, domains: Sequence[str]) -> bool:
    """A spammer must give the reader somewhere else to go: a link, an address or a file."""
    content = reading.content
    has_files = any(not each.media_type.startswith(b"image/") for each in content.attachments)
    own = tuple(f".{each}" for each in domains)
    links_here = any(f".{link.host}".endswith(own) for link in content.links)
    if has_files or content.limit_reached or not links_here:
        return False
    text = b" ".join([content.text, *(v for name, v in reading.head.fields if name == b"reply-to")])
    named = [each.decode() for each in _DOMAIN_OF_AN_ADDRESS.findall(text.lower())]
    elsewhere = (host for host in content.hosts if host.removeprefix("www.") not in _PROFILES)
    hosts = [reading.sender.domain, *elsewhere, *named]
    return not reading.sender.several and all(f".{host}".endswith(own) for host in hosts)


def _starter_score(reading: Reading) -> float:
    """As it is shipped, and not fitted to the site. In other languages, the facts decide."""
    starter, weigher, words = load_starter(), _starter_weigher(), words_from(reading.content)
    raw = weigher.raw_scores([hashes(words)])[0] if starter.can_read(words, hashes) else None
    return weigher.weigh(weigher.points_of(raw), reading.facts)[0]


@cache
def _starter_weigher() -> Weigher:
    return Weigher(Model(), load_starter())


class SentSpam:
    """For Sent folders: `message in SentSpam(settings)`. It reads the model, and never raises."""

    def __init__(self, settings: Settings) -> None:
        self._settings = replace(settings, history_days=0)

    def __contains__(self, message: bytes) -> bool:
        settings = self._settings
        if self._scorer:
            return is_spammy(self._scorer.score(message), settings)
        [reading] = read_all([message], settings, tokenize=False)
        return _starter_score(reading) >= settings.spam_score

    @cached_property
    def _scorer(self) -> Scorer | None:
        """None in the run that makes or repairs the model."""
        try:
            return Scorer(self._settings)
        except SpamnbError:
            return None


def strangers_among(
    recipients: Sequence[str],
    names: Sequence[str],
    sent: HashedNames | None,
    memory: Memory,
    domains: Sequence[str],
) -> set[str]:
    """As hashes. `names` are the spellings of the account, and `sent` is whom it wrote to."""
    own, day, strangers = {*domains, domain_of(names[0]), ""}, today(), set()
    for address in map(normal_address, recipients):
        is_routed = _ROUTED.search(address.rpartition("@")[0] or address)
        key = sender_key("from", address if is_routed else person(address))
        if is_routed or domain_of(address) not in own:
            written = sent.day_of(address_key(key), day) if sent else 0
            theirs = memory.acts(names, [(key, proof) for proof in Proof])
            if not (0 < written <= day - DAYS_AS_A_STRANGER or theirs.last_wanted or theirs.kept):
                strangers.add(key.hex())
    return strangers
