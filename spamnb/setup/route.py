"""Chooses the mail's route: the milter alone, or spamnb also between Postfix and Dovecot's LMTP.

Only delivery knows the mailboxes behind all kinds of alias, so only there can each get its own
verdict. Postfix has by then done all else that it does, and the queue holds nothing of ours.
"""

import os
import re
from typing import NamedTuple

from spamnb.setup.dovecot import Dovecot
from spamnb.setup.postfix import DELIVERIES, Postfix
from spamnb.setup.recipes import recipe

CONFIG = "95-spamnb-lmtp.conf"
_THIS_HOST = re.compile(r"(?:inet:)?\[?(?:localhost|127\.[\d.]+|::1)\]?(?::(\d+))?")
_LMTP_PORT = "24"


class Route(NamedTuple):
    deliveries: tuple[str, ...] = ()
    """Postfix's parameters that are to lead through spamnb. None do with the milter alone."""
    forward: str = ""
    """The way on to Dovecot, as the setting."""
    obstacle: str = ""
    """Why the milter must do alone."""

    @property
    def notes(self) -> list[str]:
        if self.deliveries:
            return []
        shared = "an alias gets one verdict for all its readers, and so does mail to several people"
        return [f"spamnb runs only as a milter, so {shared}. That is because {self.obstacle}."]


def choose_route(postfix: Postfix, site: Dovecot, trial: bool) -> Route:
    def alone(obstacle: str) -> Route:
        return Route(forward=forward, obstacle=obstacle)

    socket = re.findall(r"unix_listener (\S+)", recipe(f"dovecot/{CONFIG}"))[0]
    forward = f"lmtp+unix://{os.path.join(_base(site), socket)}"
    if trial:
        return alone("a trial must not stand in the way of delivery")
    ways = {name: postfix.own_delivery(name) for name in DELIVERIES}
    # local(8) runs its command only for want of a transport.
    commands = [postfix.command_of(way) for way in ways.values()]
    commands += [] if ways["mailbox_transport"] else [postfix.value("mailbox_command")]
    if any(re.search(r"dovecot-lda|dovecot/deliver", command) for command in commands):
        return alone(
            "Postfix delivers with dovecot-lda. Have it deliver to Dovecot's LMTP server, "
            "and run setup again"
        )
    ways = {name: way for name, way in ways.items() if _is_dovecots_lmtp(way, postfix, site)}
    if not ways:
        return alone("Postfix does not deliver to the LMTP server of this host's Dovecot")
    if len({way.partition(":")[0] for way in ways.values()}) > 1:
        return alone(f"{' and '.join(ways)} reach Dovecot by different entries of master.cf")
    return Route(tuple(ways), forward)


def _base(site: Dovecot) -> str:
    return site.lmtp.text("base_dir") or "/run/dovecot"


def _is_dovecots_lmtp(way: str, postfix: Postfix, site: Dovecot) -> bool:
    if postfix.command_of(way).split()[:1] != ["lmtp"]:
        return False
    place = way.partition(":")[2]
    listeners = {key[1:]: value for key, value in site.lmtp.items() if key[0] == "service lmtp"}
    if place.startswith("unix:"):
        # 2.3 names a listener by its path. 2.4 may have a setting for that.
        paths = (
            listeners.get((key[0], "path")) or key[0].partition(" ")[2]
            for key in listeners
            if key[0].startswith("unix_listener ")
        )
        socket = os.path.join(postfix.value("queue_directory"), place.removeprefix("unix:"))
        known = {os.path.realpath(os.path.join(_base(site), path)) for path in paths}
        return os.path.realpath(socket) in known
    ports = {value for key, value in listeners.items() if key[1:] == ("port",)}
    return bool((here := _THIS_HOST.fullmatch(place)) and (here[1] or _LMTP_PORT) in ports)
