"""Every reason that a score can have, by name: the facts about a sender, and the rulings.

A point is a factor of e in the odds of spam. Where a comment gives two shares, they are those of
good mail and of spam among 570 messages of 2025: newsletters and receipts that another filter had
got wrong, and spam. The points are below what those shares imply, since facts overlap. The other
facts are set by judgement. Lessons and the history store the names, so none changes its meaning.
"""

from enum import StrEnum
from functools import lru_cache
from typing import NamedTuple


class Scope(StrEnum):
    """The messages in which a fact could have been seen. Others do not count as lacking it."""

    ALL = "@all"
    FROM = "@from"
    LINKS = "@links"
    CHECKED = "@checked"
    """Some server wrote down its checks of SPF, DKIM or DMARC."""
    TRUSTED = "@trusted"
    FILES = "@files"
    """Any message, since the kinds of attached files have been told apart."""


class Fact(NamedTuple):
    prior: float
    """Its points until a site's lessons say otherwise."""
    scope: str
    """A `Scope`, or that of a DNS list."""
    sentence: str


class Excuse(NamedTuple):
    """What a message claims to be. It gives back the points of the facts that are usual in that."""

    most: float
    sentence: str


class Ruling(NamedTuple):
    """A step that gives a verdict whatever the score, or a sender's standing."""

    sentence: str
    brief: str
    """The `reason` in headers and JSON. Scripts may match it, so it is never reworded."""


ALL, FROM, LINKS = Scope.ALL, Scope.FROM, Scope.LINKS
CHECKED, TRUSTED, FILES = Scope.CHECKED, Scope.TRUSTED, Scope.FILES

WORDS = "words"
PASSAGE = "passage"
STARTER_LIMIT = "starter-limit"
ALLOW_WITHHELD = "allow-rule-withheld"
# The one fact that speaks for a sender and that a forger cannot have for the asking.
PROVEN = "dmarc-pass"
# The one fact that casts doubt on the words, however well a model knows them.
PADDED = "padded"
# The one fact that gives a ruling, for as long as it has points against the message.
DISGUISED_FILE = "file-disguised"
# As in `few-links/personal`. Lessons store an excused fact so, and it does not count as that fact.
EXCUSED_BY = "/"

FACTS = {
    # What a server found. A failure does not count where a pass for From explains it.
    "dmarc-pass": Fact(  # Most spam passes too, for a domain of its own.
        -1.0, TRUSTED, "It really comes from the domain that it names"
    ),
    "dmarc-fail": Fact(3.0, CHECKED, "The domain that it names does not vouch for it (DMARC)"),
    "dmarc-fail-lax": Fact(  # Under p=none, as with many firms that have not listed all senders.
        1.0, CHECKED, "The domain that it names does not vouch for it, and asks for no action"
    ),
    "spf-fail": Fact(  # 0%, 10%
        2.0, CHECKED, "It came from a server that its domain does not allow (SPF)"
    ),
    "spf-softfail": Fact(
        1.5, CHECKED, "It came from a server that its domain does not expect (SPF)"
    ),
    "dkim-fail": Fact(1.0, CHECKED, "Its signature is not valid (DKIM)"),  # 0.4%, 7%
    "compauth-fail": Fact(  # Microsoft's stand-in for DMARC.
        2.0, CHECKED, "It failed Microsoft's check of the sender"
    ),
    # The name and the address in From.
    "name-matches-domain": Fact(-2.0, FROM, "The sender's name fits their domain"),  # 75%, 5%
    "name-unrelated": Fact(  # It fits neither the domain nor a person's address.
        1.2, FROM, "The sender's name does not fit their address"
    ),
    "name-borrows-brand": Fact(3.0, FROM, "The sender's name borrows a well-known brand"),
    "name-shows-other-address": Fact(
        2.5, FROM, "The sender's name shows an address that is not theirs"
    ),
    "name-shows-own-domain": Fact(
        2.5, FROM, "The sender's name shows this site's domain, and they are from elsewhere"
    ),
    "from-new-ending": Fact(  # 0.7%, 27%
        2.5, FROM, "The sender's domain has a new ending, such as .shop or .xyz"
    ),
    "from-hosted": Fact(  # 0%, 7%. Such as a name below firebaseapp.com.
        2.5, FROM, "The sender's address is under a hosting service's name"
    ),
    "from-random": Fact(1.5, FROM, "The sender's domain looks like random letters"),
    "from-free-mail": Fact(  # It differs too much from site to site.
        0.0, FROM, "The sender uses a free-mail provider"
    ),
    "from-broken": Fact(3.0, FROM, "It names no valid sender, or several"),
    # How the other addresses agree with From.
    "reply-to-free-mail": Fact(
        1.5, FROM, "Replies would go to another address, at a free-mail provider"
    ),
    "reply-to-elsewhere": Fact(0.3, FROM, "Replies would go to another domain"),
    "return-path-elsewhere": Fact(1.0, FROM, "Bounces would go to another, doubtful domain"),
    # Signatures, whether or not anybody checked them.
    "signed-by-sender": Fact(0.0, FROM, "It bears a signature of the sender's domain"),  # 85%, 72%
    "signed-by-other": Fact(0.7, FROM, "Only other domains have signed it"),
    "signed-twice": Fact(  # 30%, 0.7%
        -1.0, FROM, "Two domains have signed it, as when a firm uses a mailing service"
    ),
    "unsigned": Fact(1.3, FROM, "It has no signature (DKIM), unlike most mail today"),
    # Links.
    "many-links": Fact(-2.0, LINKS, "It has many links, as newsletters do"),  # 65%, 1.7%
    "few-links": Fact(1.5, LINKS, "It is built around a few links"),  # 12%, 74%
    "links-to-sender": Fact(-0.7, LINKS, "Its links lead to the sender's own domain"),
    "link-new-ending": Fact(  # 1.8%, 27%
        2.0, LINKS, "Its links lead to a domain with a new ending, such as .shop or .xyz"
    ),
    "link-hosted": Fact(1.5, LINKS, "Its links lead to a hosting or storage service"),
    "link-shortened": Fact(2.0, LINKS, "Its links are shortened, which hides where they lead"),
    "link-numeric": Fact(2.0, LINKS, "Its links lead to a bare IP address"),
    "link-shows-other-host": Fact(  # Services that count clicks do it too.
        1.0, LINKS, "A link shows one site and leads to another"
    ),
    "domain-unmentioned": Fact(  # Neither the name nor the text owns up to it.
        2.0, LINKS, "It never says whose domain it comes from"
    ),
    "little-text": Fact(  # The pitch is in a picture.
        1.0, LINKS, "It has links and hardly any text"
    ),
    # Tricks.
    "disguised-letters": Fact(2.0, ALL, "The name or subject has look-alike or invisible letters"),
    "padded": Fact(  # It used up a limit on reading, which honest mail does not.
        4.0, ALL, "It is padded beyond what the filter reads"
    ),
    "web-page-attached": Fact(1.5, ALL, "A web page is attached"),
    "subject-has-recipient": Fact(1.5, ALL, "The subject holds the recipient's address"),
    "high-priority": Fact(1.5, FROM, "It claims a high priority"),
    "recipients-hidden": Fact(1.0, FROM, "It does not show whom it is for"),
    "date-broken": Fact(1.5, FROM, "Its date is malformed"),
    # Attached files, and the names in a zip file.
    "program-attached": Fact(3.0, FILES, "A program is attached"),
    "shortcut-attached": Fact(3.0, FILES, "A shortcut is attached, which can start any program"),
    "disk-image-attached": Fact(3.0, FILES, "A disk image is attached, which can hide a program"),
    "script-attached": Fact(2.5, FILES, "A script is attached that runs when it is opened"),
    "macro-document-attached": Fact(1.5, FILES, "A document with macros is attached"),
    "locked-archive-attached": Fact(1.5, FILES, "An archive that needs a password is attached"),
    "file-disguised": Fact(2.0, FILES, "An attached file is not what its name makes it seem"),
    # The habits of honest mail.
    "one-click-unsubscribe": Fact(-0.5, FROM, "It offers to unsubscribe with one click"),
    # These three are excuses too. Beyond that, they have only the points that lessons give them.
    "list-post": Fact(0.0, FROM, "It comes from a discussion list"),
    "reply-headers": Fact(0.0, ALL, "It looks like a reply"),
    "bounce": Fact(0.0, ALL, "It is a report from a mail server"),
}

EXCUSES = {
    "personal": Excuse(4.0, "It looks like a person's own mail, in which some of that is usual"),
    "on-behalf": Excuse(4.0, "A list or a service says that it writes on somebody's behalf"),
    "mailing-service": Excuse(3.5, "It looks like a small firm's mail through a mailing service"),
    "own-notice": Excuse(2.0, "It looks like a notice from one of this site's own programs"),
    "list-post": Excuse(2.5, FACTS["list-post"].sentence),
    "reply-headers": Excuse(3.0, FACTS["reply-headers"].sentence),
    "bounce": Excuse(4.0, FACTS["bounce"].sentence),
}

RULINGS = {
    "gtube": Ruling(
        "It holds GTUBE, the text with which spam filters are tested",
        "it holds the GTUBE test string",
    ),
    "authenticated-user": Ruling(
        "Someone who had signed in to this mail server sent it", "an authenticated user sent it"
    ),
    "own-mail": Ruling("spamnb itself sent it", "spamnb itself sent it"),
    "allow-rule": Ruling("A rule allows this sender", "a rule allows the sender"),
    "block-rule": Ruling("A rule blocks this sender", "a rule blocks the sender"),
    "taught": Ruling("This very message had been taught before", "taught as {verdict}"),
    "forged-domain": Ruling(
        "It claims to be from this site's own domain, and failed the checks",
        "it forges one of the site's domains",
    ),
    "look-alike-domain": Ruling(
        "The sender's domain is made to look like this site's",
        "it imitates one of the site's domains",
    ),
    "protected-name": Ruling(
        "It shows a protected name, and is not from that person",
        "a protected name is on another address",
    ),
    "dmarc-policy": Ruling(
        "It fails its sender's check, and that domain asks for such mail to be turned away (DMARC)",
        "it fails DMARC, and its domain asks for rejection or quarantine",
    ),
    "disguised-program": Ruling(
        "An attached program is made to look like a document",
        "it carries a program disguised as a document",
    ),
    "unknown-language": Ruling(
        "The starter model cannot read its language",
        "the starter model does not know this language",
    ),
    "policy": Ruling(
        "Several people share this copy, so it got the most lenient of their verdicts",
        "local policy",
    ),
}

# What one person has done with a sender's mail. It adds points, and overrules nothing.
STANDINGS = {
    "known-sender": Ruling(
        "The recipient has answered, rescued or kept this sender's mail",
        "the recipient keeps this sender's mail",
    ),
    "junked-sender": Ruling(
        "The recipient files this sender's mail as junk", "the recipient junks this sender's mail"
    ),
    "reply": Ruling(
        "It answers a message that the recipient sent", "it answers the recipient's own mail"
    ),
    "correspondent": Ruling(
        "The recipient has written to this sender", "the recipient has written to the sender"
    ),
}

_SENTENCES = {
    WORDS: "Its words, compared with the mail that the filter has learned",
    ALLOW_WITHHELD: "A rule allows this sender, but nothing proves that they sent it",
    PASSAGE: "One passage reads like spam by itself, whatever other text stands beside it",
    STARTER_LIMIT: "The starter model is not trusted with higher scores",
    **{name: each.sentence for name, each in EXCUSES.items()},
    **{name: each.sentence for name, each in (RULINGS | STANDINGS).items()},
}


def sentence_of(name: str) -> str:
    """The history may hold a name that only another version knows. That stands for itself."""
    fact = fact_of(name)
    return fact.sentence if fact else _SENTENCES.get(name, name)


def listing_name(dns_list: str, grade: str) -> str:
    """Such as `listed-surbl`, `listed-surbl-abused`, or `listed-client:bl.example.org`."""
    return f"listed-{dns_list}" if grade == "listed" else f"listed-{dns_list}-{grade}"


def listing_scope(dns_list: str) -> str:
    """The messages about which this list gave an answer."""
    return f"@{dns_list}"


# By the list and the grade of its answer. The points are set by judgement, and none decides alone.
LISTINGS = {
    listing_name(dns_list, grade): Fact(prior, listing_scope(dns_list), sentence)
    for dns_list, grade, prior, sentence in (
        ("spamhaus-zen", "listed", 3.5, "Spamhaus lists its server as a source of spam"),
        ("spamhaus-zen", "policy", 2.0, "Spamhaus says that its address should run no mail server"),
        ("spamcop", "listed", 1.5, "SpamCop has had reports of spam from its server"),
        ("barracuda", "listed", 1.5, "Barracuda lists its server as a source of spam"),
        ("spamhaus-dbl", "listed", 3.5, "Spamhaus lists the domain of its sender or of a link"),
        ("spamhaus-dbl", "abused", 1.0, "Spamhaus says that spammers abuse a domain in it"),
        ("surbl", "listed", 3.0, "SURBL lists the domain of its sender or of a link"),
        ("surbl", "abused", 1.0, "SURBL says that spammers abuse a domain in it"),
        ("uribl", "listed", 2.5, "URIBL lists the domain of its sender or of a link"),
        ("uribl", "grey", 0.5, "URIBL says that a domain in it is new, or used for bulk mail"),
    )
}
OWN_LIST_PRIOR = 2.5
_LISTED_BY_OWN = {"listed-client": "its server", "listed-domain": "a domain in it"}


def fact_of(name: str) -> Fact | None:
    """Also that of a listing in a zone that the site has named. None for a scope."""
    kind, _, zone = name.partition(":")
    if zone and kind in _LISTED_BY_OWN:
        scope = listing_scope(name.removeprefix("listed-"))
        return Fact(OWN_LIST_PRIOR, scope, f"The DNS list {zone} lists {_LISTED_BY_OWN[kind]}")
    return FACTS.get(name) or LISTINGS.get(name)


@lru_cache(maxsize=128)
def prior_of(name: str) -> float:
    return fact.prior if (fact := fact_of(name)) else 0.0
