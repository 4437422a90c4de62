"""Looks at delivered mail to find whose checks of SPF, DKIM and DMARC the site should believe.

It reads only headers, from inboxes on this host, and changes nothing.
"""

import json
import os
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from heapq import nlargest
from itertools import islice
from pathlib import Path

from spamnb.mail.authentication import is_named, name_to_trust, read_all_reports, server_name
from spamnb.mail.fields import Head, read_head
from spamnb.mailboxes.accounts import find_accounts
from spamnb.mailboxes.base import Folder
from spamnb.mailboxes.files import peek
from spamnb.mailboxes.folders import Maildir, Mbox
from spamnb.reading.hops import Way, outer_route, read_way
from spamnb.reading.sender.domains import same_owner
from spamnb.regex import regex
from spamnb.settings import SYSTEM_CONFIG, Settings
from spamnb.setup.mends import edit_config
from spamnb.setup.probes import Finding, ok, warning

CHECK = "results"
MOST_INBOXES = 50
NEWEST_OF_EACH = 20
HEADER_BYTES = 1 << 16
MBOX_END_BYTES = 1 << 21

# A sender may have written the name, and it goes into a command.
_PLAIN_NAME = regex(r"[a-z0-9][a-z0-9_.-]{0,99}")


def newest_heads(roots: Sequence[str]) -> Iterator[Head]:
    folders = (each for account in find_accounts(roots, lambda _: None) for each in account.folders)
    inboxes = (each for each in folders if _is_inbox(each))
    for inbox in islice(inboxes, MOST_INBOXES):
        yield from map(read_head, newest(inbox))


def _is_inbox(folder: Folder) -> bool:
    return folder.name.upper() == "INBOX"


def newest(inbox: Folder) -> Iterator[bytes]:
    if isinstance(inbox, Maildir):
        # The name of a file starts with the time of its delivery.
        lines = nlargest(NEWEST_OF_EACH, inbox.listing(lambda _: None), key=os.path.basename)
        paths = filter(os.path.isfile, (entry.source for entry in inbox.entries(lines)))
        starts = (peek(path, HEADER_BYTES) for path in paths)
        yield from (start for start in starts if isinstance(start, bytes))
    elif isinstance(inbox, Mbox):
        with suppress(OSError), open(inbox.location, "rb") as file:
            file.seek(max(os.path.getsize(inbox.location) - MBOX_END_BYTES, 0))
            messages = (b"\n" + file.read(MBOX_END_BYTES)).split(b"\nFrom ")[1:]
            yield from (each.partition(b"\n")[2] for each in messages[-NEWEST_OF_EACH:])


def advice(
    heads: Iterable[Head], settings: Settings, config: Path = SYSTEM_CONFIG
) -> Iterator[Finding]:
    """Nothing if no mail has come from outside."""
    ways = ((head, read_way(head, settings.trusted_relay)) for head in heads)
    outside = [(head, way) for head, way in ways if way.entry.client and not way.entry.signed_in]
    if not outside:
        return
    sample = f"{len(outside)} recent message{'s' * (len(outside) > 1)} from outside"
    named = {name: [server_name(name).removeprefix("*")] for name in settings.trust_results}
    seen = [_servers_in(head) for head, _ in outside]
    for name, trusted in named.items():
        if count := sum(any(is_named(each, trusted) for each in servers) for servers in seen):
            yield ok(CHECK, f"{name} checked {count} of {sample}")
        else:
            detail = f"trust_results names {name}, but it appears in none of {sample}"
            yield warning(CHECK, detail, edit_config(config, f"take {name} out of trust_results"))
    if settings.verify:
        return
    trusted = [each for names in named.values() for each in names]
    own = Counter(name for head, way in outside for name in _own_servers(head, way))
    for name, count in own.most_common():
        # The site's server checks nearly all mail, and a forger writes only some of it.
        if 2 * count > len(outside) and not is_named(name, trusted):
            line = f"trust_results = {json.dumps([*settings.trust_results, name])}"
            detail = f"{name} checked {count} of {sample}, and is not in trust_results"
            yield warning(CHECK, detail, edit_config(config, line))


def _servers_in(head: Head) -> set[str]:
    return {report.server for report in read_all_reports(head, (), lambda _: False)}


def _own_servers(head: Head, way: Way) -> set[str]:
    """Those that wrote above the hop from outside, or right below it under its server's name."""
    return {
        name_to_trust(report.server)
        for report in read_all_reports(head, (), outer_route)
        if report.checks and _PLAIN_NAME.fullmatch(report.server)
        if report.place < (way.place or 0) or same_owner(report.server, way.entry.by)
    }
