"""Reads all of a worker's sockets into one buffer, which keeps its memory flat.

Left alone, asyncio allocates 256 KiB for each read and shrinks that to what came. The remnants
lodge all over glibc's heap, so the next 256 KiB fits in no gap, and the heap creeps upwards.
"""

import asyncio

READ_BYTES = 256 << 10

# Safe to share: the event loop fills it and calls `buffer_updated` in one step.
_BUFFER = memoryview(bytearray(READ_BYTES))


class SharedBufferProtocol(asyncio.BufferedProtocol, asyncio.Protocol):
    """A protocol whose `data_received` is given a copy of just the right size."""

    def get_buffer(self, sizehint: int) -> memoryview:
        return _BUFFER

    def buffer_updated(self, nbytes: int) -> None:
        self.data_received(bytes(_BUFFER[:nbytes]))


class StreamProtocol(asyncio.StreamReaderProtocol, SharedBufferProtocol):
    """Feeds a StreamReader from the shared buffer."""
