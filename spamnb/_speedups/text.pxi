# For mail/fields.py and reading/tokens.py, and what the other forms for bytes share.

cdef struct Span:
    # Of bytes that the caller keeps alive.
    const unsigned char *start
    Py_ssize_t size


cdef inline Span span_of(bytes data) noexcept:
    return Span(octets_of(data), len(data))


cdef inline bint starts(Span text, const char *start) noexcept:
    return <size_t>text.size >= strlen(start) and not memcmp(text.start, start, strlen(start))


cdef inline bint is_ascii(Span text) noexcept:
    cdef uint64_t eight, bits = 0
    cdef Py_ssize_t at
    for at in range(0, text.size - 7, 8):
        memcpy(&eight, text.start + at, 8)
        bits |= eight
    for at in range(text.size & ~7, text.size):
        bits |= text.start[at]
    return not bits & 0x8080808080808080ULL


cdef Span LINE_END = Span(b"\n", 1), SPACE = Span(b" ", 1)
cdef bint[256] IN_PIECE = [not bytes([byte]).isspace() for byte in range(256)]


cdef inline Span take_run(Span *rest, const bint *belongs) noexcept:
    """The next run of bytes that belong. It is empty at the end."""
    cdef const unsigned char *end = rest.start + rest.size
    cdef const unsigned char *start = rest.start
    while start < end and not belongs[start[0]]:
        start += 1
    cdef const unsigned char *stop = start
    while stop < end and belongs[stop[0]]:
        stop += 1
    rest[0] = Span(stop, end - stop)
    return Span(start, stop - start)


@cython.final
cdef class Writer:
    """Joins slices of bytes, with no object for each."""

    cdef char *room
    cdef Py_ssize_t size, capacity

    def __dealloc__(self):
        PyMem_Free(self.room)

    cdef inline int add(self, Span span) except -1:
        if self.size + span.size >= self.capacity:
            self.grow(2 * (self.size + span.size) + 500)
        memcpy(self.room + self.size, span.start, span.size)
        self.size += span.size
        return 0

    cdef int grow(self, Py_ssize_t capacity) except -1:
        cdef char *room = <char *>PyMem_Realloc(self.room, capacity)
        if not room:
            raise MemoryError
        self.room, self.capacity = room, capacity
        return 0

    cdef bytes joined(self):
        return PyBytes_FromStringAndSize(self.room, self.size)


def without(bytes data not None, bytes dropped not None):
    cdef unsigned char[256] is_kept
    cdef unsigned char byte
    cdef Py_ssize_t size = 0
    # Python shares its empty bytes, so there must be room of our own.
    cdef bytes kept = PyBytes_FromStringAndSize(NULL, len(data) + 1)
    cdef unsigned char *room = octets_of(kept)
    memset(is_kept, 1, sizeof(is_kept))
    for byte in dropped:
        is_kept[byte] = 0
    # Without a branch, since no processor can foresee where a space stands.
    for byte in octets_of(data)[: len(data)]:
        room[size] = byte
        size += is_kept[byte]
    return data if size == len(data) else kept[:size]


cdef Span first_pieces(Span text, Py_ssize_t count) noexcept:
    cdef Span piece, rest = text
    cdef Py_ssize_t size = 0
    for _ in range(count):
        piece = take_run(&rest, IN_PIECE)
        if not piece.size:
            break
        size = text.size - rest.size
    return Span(text.start, size)


cdef Span last_pieces(Span text, Py_ssize_t count) noexcept:
    cdef Py_ssize_t start = text.size, at = text.size
    for _ in range(count):
        while at and not IN_PIECE[text.start[at - 1]]:
            at -= 1
        if not at:
            break
        while at and IN_PIECE[text.start[at - 1]]:
            at -= 1
        start = at
    return Span(text.start + start, text.size - start)


def _end_pieces(bytes text not None, Py_ssize_t first, Py_ssize_t last):
    cdef Span start = first_pieces(span_of(text), first), end = last_pieces(span_of(text), last)
    return start.start[: start.size], end.start[: end.size]


def _pairs(bytes text not None):
    cdef Writer lines = Writer.__new__(Writer)
    cdef Span rest = span_of(text)
    cdef Span first = take_run(&rest, IN_PIECE), second = take_run(&rest, IN_PIECE)
    while second.size:
        lines.add(LINE_END)
        lines.add(first)
        lines.add(SPACE)
        lines.add(second)
        first, second = second, take_run(&rest, IN_PIECE)
    return lines.joined()
