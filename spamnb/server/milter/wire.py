"""The milter protocol's packets, as in libmilter's mfdef.h, versions 2 to 6. No I/O.

A packet is a 32-bit length, a command byte and data. What cannot be read raises MilterError,
after which the connection is out of step and must be closed.
"""

import struct
from collections.abc import Iterator, Mapping
from enum import IntEnum, IntFlag
from functools import lru_cache
from typing import NamedTuple, NoReturn

# Body chunks are 64 KiB, but Postfix sends a header whole: by default, up to 100 KiB.
MAX_PACKET = 1 << 20
OLDEST_VERSION = 2
NEWEST_VERSION = 6

_NUMBER = struct.Struct("!I")
_OFFER = struct.Struct("!III")
_ADD_AND_CHANGE_HEADERS = 0x01 | 0x10


class MilterError(Exception):
    """The mail server broke the protocol. The text holds none of what it sent."""


class Opcode(IntEnum):
    NEGOTIATE = ord("O")
    MACROS = ord("D")
    CONNECT = ord("C")
    HELO = ord("H")
    MAIL = ord("M")
    RCPT = ord("R")
    DATA = ord("T")
    UNKNOWN = ord("U")
    HEADER = ord("L")
    END_OF_HEADERS = ord("N")
    BODY = ord("B")
    END_OF_MESSAGE = ord("E")
    ABORT = ord("A")
    NEXT_CLIENT = ord("K")
    QUIT = ord("Q")

    @classmethod
    def _missing_(cls, value: object) -> NoReturn:
        raise MilterError(f"unknown command {value:#04x}")


# Calling an Enum is slow.
_OPCODES = {each.value: each for each in Opcode}


class Option(IntFlag):
    """The SMFIP flags that we ask for. Each but the last saves a round trip."""

    NO_UNKNOWN = 0x100
    NO_DATA = 0x200
    NO_REPLY_TO_HELO = 0x2000
    NO_REPLY_TO_RCPT = 0x8000
    NO_REPLY_TO_HEADER = 0x80
    NO_REPLY_TO_END_OF_HEADERS = 0x40000
    NO_REPLY_TO_BODY = 0x80000
    LEADING_SPACE = 0x100000


_ALL_OPTIONS = sum(Option)


class Packet(NamedTuple):
    command: Opcode
    data: bytes


class PacketReader:
    """Finds the packets in bytes cut anywhere."""

    def __init__(self) -> None:
        self._unfinished = bytearray()

    def feed(self, data: bytes) -> Iterator[Packet]:
        """Yield the packets that `data` completes."""
        buffer = self._unfinished
        buffer += data
        while len(buffer) >= _NUMBER.size:
            (length,) = _NUMBER.unpack_from(buffer)
            if not 0 < length <= MAX_PACKET:
                raise MilterError(f"a packet must have 1 to {MAX_PACKET} bytes, not {length}")
            end = _NUMBER.size + length
            if len(buffer) < end:
                return
            code, content = buffer[_NUMBER.size], bytes(buffer[_NUMBER.size + 1 : end])
            del buffer[:end]
            yield Packet(_OPCODES.get(code) or Opcode(code), content)

    def finish(self) -> None:
        """The input has ended."""
        if self._unfinished:
            raise MilterError("the last packet is cut short")


def negotiate(offer: bytes) -> tuple[Option, bytes]:
    """The options that both sides know, and the reply that asks for them."""
    if len(offer) < _OFFER.size:
        raise MilterError("the offer of options is cut short")
    version, actions, offered = _OFFER.unpack_from(offer)
    if version < OLDEST_VERSION:
        raise MilterError(f"protocol version {version} is too old")
    if actions & _ADD_AND_CHANGE_HEADERS != _ADD_AND_CHANGE_HEADERS:
        raise MilterError("the mail server does not let milters add and delete headers")
    options = Option(offered & _ALL_OPTIONS)
    choice = _OFFER.pack(min(version, NEWEST_VERSION), _ADD_AND_CHANGE_HEADERS, options)
    return options, _packet(b"O", choice)


def parse_header(data: bytes) -> tuple[bytes, bytes]:
    """A header's name and value."""
    strings = _strings(data)
    if len(strings) != 2 or not strings[0]:
        raise MilterError("a header must be a name and a value")
    return strings[0], strings[1]


# Postfix sends the same ones again with each header.
@lru_cache(maxsize=1)
def parse_macros(data: bytes) -> Mapping[bytes, bytes]:
    """Macros by name. They follow the byte of the command that they belong to."""
    strings = _strings(data[1:])
    if not data or len(strings) % 2:
        raise MilterError("macros must be a command, then names and values")
    return {name.strip(b"{}"): value for name, value in zip(*[iter(strings)] * 2, strict=True)}


def parse_client(data: bytes) -> bytes:
    """The SMTP client's address. It is empty or a path where the mail server knows none."""
    _, _, rest = data.partition(b"\0")
    if not rest:
        raise MilterError("a client must be a host name and an address family")
    # The address follows a byte for the family and two for the port.
    return first_string(rest[3:])


def first_string(data: bytes) -> bytes:
    """The name of HELO, or the address of MAIL or RCPT without their parameters."""
    return data.partition(b"\0")[0]


def _strings(data: bytes) -> list[bytes]:
    *strings, rest = data.split(b"\0")
    if rest:
        raise MilterError("a string lacks its closing NUL")
    return strings


def _packet(code: bytes, data: bytes = b"") -> bytes:
    return _NUMBER.pack(len(data) + 1) + code + data


CONTINUE = _packet(b"c")
TRY_LATER = _packet(b"t")


def refuse(reply: bytes) -> bytes:
    """Have the mail server give its client this SMTP reply."""
    return _packet(b"y", reply + b"\0")


def prepend_header(name: bytes, value: bytes) -> bytes:
    return _packet(b"i", b"%b%b\0%b\0" % (_NUMBER.pack(0), name, value))


def change_header(name: bytes, number: int, value: bytes) -> bytes:
    """Replace the header that is `number`th of its name, from 1. An empty value deletes it."""
    return _packet(b"m", b"%b%b\0%b\0" % (_NUMBER.pack(number), name, value))
