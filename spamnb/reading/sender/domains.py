"""Who owns a domain, and of what kind it is. The public suffix list is read once, on demand."""

from functools import cache, lru_cache
from typing import TYPE_CHECKING, Literal, NamedTuple

from spamnb.mail.addresses import LONGEST_DOMAIN
from spamnb.regex import regex

if TYPE_CHECKING:
    from publicsuffixlist import PublicSuffixList

# Countries and old generic endings, new generic ones, and services that hand out names below
# their own.
Kind = Literal["classic", "new", "hosted", "unknown"]

# The longest has seven.
MOST_LABELS_IN_A_RULE = 10
FEW_ENDINGS = 8

_Lines = tuple[frozenset[bytes], frozenset[bytes]]
"""Of the public suffix list: those of ICANN, and the private ones."""

# From before ICANN's round of 2012.
_OLD_ENDINGS = frozenset(
    """aero arpa asia biz cat com coop edu gov info int jobs mil mobi museum name net onion org post
    pro tel xxx""".split()  # noqa: SIM905
)
_FREE_MAIL = frozenset(
    """gmail.com googlemail.com msn.com ymail.com rocketmail.com icloud.com me.com mac.com mail.com
    email.com usa.com protonmail.com tutanota.com tuta.com zoho.com zohomail.com fastmail.com
    hushmail.com qq.com foxmail.com 163.com 126.com sina.com sohu.com aliyun.com naver.com
    rediffmail.com consultant.com post.com aim.com proton.me pm.me mail.ru inbox.ru list.ru bk.ru
    rambler.ru ya.ru web.de t-online.de freenet.de posteo.de orange.fr free.fr wanadoo.fr sfr.fr
    libero.it virgilio.it wp.pl o2.pl onet.pl interia.pl uol.com.br bol.com.br laposte.net daum.net
    hanmail.net ukr.net yeah.net comcast.net att.net verizon.net seznam.cz mailbox.org tuta.io
    btinternet.com""".split()  # noqa: SIM905
)
# These have a domain in many countries.
_FREE_MAIL_NAMES = frozenset(("yahoo", "hotmail", "outlook", "live", "gmx", "yandex", "aol"))
_ANY_COUNTRY = regex(r"(?:com?\.)?(?:com|net|\w\w)")


class Owner(NamedTuple):
    domain: str
    """The part of a name that somebody registered: RFC 7489's organisational domain."""
    kind: Kind

    @property
    def label(self) -> str:
        """The part that they chose."""
        return self.domain.partition(".")[0]


def owner_of(host: str) -> Owner:
    """For a name in the spelling of `normal_domain`."""
    return _owner_of(host[-LONGEST_DOMAIN:])


def same_owner(one: str, other: str) -> bool:
    return bool(one) and (one == other or owner_of(one).domain == owner_of(other).domain)


def is_free_mail(domain: str) -> bool:
    """Whether anyone can have an address there. It knows the large providers only."""
    name, _, ending = domain.partition(".")
    return domain in _FREE_MAIL or (
        name in _FREE_MAIL_NAMES and bool(_ANY_COUNTRY.fullmatch(ending))
    )


def in_unicode(domain: str) -> str:
    """As mail programs may show it."""
    if "xn--" not in domain:
        return domain
    try:
        return ".".join(
            label[4:].encode().decode("punycode") if label.startswith("xn--") else label
            for label in domain[-LONGEST_DOMAIN:].split(".")
        )
    except UnicodeError:
        return domain


@lru_cache(maxsize=2048)
def _owner_of(host: str) -> Owner:
    # The library refuses a name with an empty label, behind which a sender could hide the owner.
    name = ".".join([label or "-" for label in in_unicode(host).split(".")])
    suffix = _suffix(name)
    kind: Kind = "new" if _is_new(suffix.rpartition(".")[2]) else "classic"
    if not suffix:
        kind = "unknown"
    elif "." in suffix and suffix != (official := _suffix(name, only_icann=True)):
        # A service's own name is not one that it handed out.
        if suffix == name:
            suffix = _suffix(name.partition(".")[2])
        if suffix != official:
            kind = "hosted"
    return Owner(".".join(host.split(".")[-suffix.count(".") - 2 :]), kind)


def _is_new(ending: str) -> bool:
    """One in another script may be a country's, so it is not held against a sender."""
    is_word = ending.isascii() and ending.isalpha() and ending.islower()
    return is_word and len(ending) > 2 and ending not in _OLD_ENDINGS


def _suffix(name: str, only_icann: bool = False) -> str:
    """The library gets only the rules that can bear on the name. All would add 40% to `score`."""
    labels = name.encode(errors="replace").split(b".")[-MOST_LABELS_IN_A_RULE:]
    endings = [b".".join(labels[at:]) for at in range(len(labels))]
    wanted = [mark + each for each in endings for mark in (b"", b"*.", b"!")]
    icann, private = _lines_that_may_bear(labels[-1])
    rules = icann.intersection(wanted)
    if not only_icann:
        rules |= private.intersection(wanted)
    # Most names are under a plain ending, such as `com`, and the library is slow.
    if len(rules) == 1 and endings[-1] in rules and name.islower():
        return endings[-1].decode()
    return _reader_of(rules).publicsuffix(name) or ""


@lru_cache(maxsize=512)
def _reader_of(rules: frozenset[bytes]) -> "PublicSuffixList":
    from publicsuffixlist import PublicSuffixList

    # Names are looked up in Unicode, as the list has them.
    return PublicSuffixList(rules, accept_unknown=False, accept_encoded_idn=False)


def _lines_that_may_bear(ending: bytes) -> _Lines:
    """For a few endings it takes less to pick out their lines than to cut up the whole list."""
    is_early = _lines_under.cache_info().currsize < FEW_ENDINGS
    return _lines_under(ending) if is_early and ending.isalnum() else _lines_of_the_list()


@cache
def _lines_under(ending: bytes) -> _Lines:
    def among(text: bytes) -> frozenset[bytes]:
        *starts, _ = text.split(ending + b"\n")
        return frozenset([start[start.rfind(b"\n") + 1 :] + ending for start in starts])

    official, private = _texts_of_the_list()
    return among(official), among(private)


@cache
def _lines_of_the_list() -> _Lines:
    def rules(text: bytes) -> frozenset[bytes]:
        return frozenset([line for line in text.splitlines() if line[:1] != b"/"])

    official, private = _texts_of_the_list()
    _texts_of_the_list.cache_clear()
    return rules(official), rules(private)


@cache
def _texts_of_the_list() -> tuple[bytes, bytes]:
    """By the format at https://publicsuffix.org/list/."""
    from publicsuffixlist import PSLFILE

    with open(PSLFILE, "rb") as file:
        text = file.read().replace(b"\r", b"") + b"\n"
    official, _, private = text.partition(b"===BEGIN PRIVATE DOMAINS===")
    return official, private
