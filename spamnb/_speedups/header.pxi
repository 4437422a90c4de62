# For mail/fields.py, reading/hops.py and reading/headers.py.

cdef Py_ssize_t line_end(bytes text, Py_ssize_t start, Py_ssize_t end) except -1:
    if not 0 <= start <= end <= len(text):
        raise IndexError
    cdef char *found = <char *>memchr(PyBytes_AS_STRING(text) + start, b"\n", end - start)
    return found - PyBytes_AS_STRING(text) if found else end


cdef inline bint is_blank(unsigned char byte) noexcept:
    return byte == b" " or byte == b"\t"


cdef inline bint is_in_name(unsigned char byte) noexcept:
    return b"!" <= byte <= b"~" and byte != b":"


cdef list FIELD_NAMES = [b""] * NAMES_KEPT


cdef bytes field_name(bytes message, Py_ssize_t start, Py_ssize_t end):
    """In lower case. The usual ones are made once, and then their hashes are known too."""
    cdef unsigned char[LONGEST_NAME_KEPT] small
    cdef Py_ssize_t at, size = end - start
    if size > LONGEST_NAME_KEPT:
        return message[start:end].lower()
    for at in range(size):
        small[at] = LOWER[octets_of(message)[start + at]]
    at = place_of_name(small, size)
    cdef bytes name = FIELD_NAMES[at]
    if len(name) != size or memcmp(octets_of(name), small, size):
        FIELD_NAMES[at] = name = small[:size]
    return name


def _read_fields(given, Py_ssize_t start, Py_ssize_t end):
    # This function alone gets the caller's own object, and a `bytes` argument refuses a subclass.
    if not isinstance(given, bytes):
        raise TypeError("a message is bytes")
    cdef bytes message = <bytes>given
    cdef list fields = []
    cdef Py_ssize_t name_end, colon, stop
    start = min(start, len(message))
    end = min(max(start, end), len(message))
    while True:
        name_end = start
        while name_end < end and is_in_name(message[name_end]):
            name_end += 1
        colon = name_end
        while colon < end and is_blank(message[colon]):
            colon += 1
        if name_end == start or colon == end or message[colon] != ord(":"):
            break
        stop = line_end(message, colon, end)
        while stop + 1 < end and is_blank(message[stop + 1]):
            stop = line_end(message, stop + 1, end)
        fields.append((field_name(message, start, name_end), message[colon + 1 : stop]))
        start = min(stop + 1, end)
    first = {name: value for name, value in reversed(fields)}
    if message.startswith(b"\r\n", start, end):
        return fields, first, start + 2
    return fields, first, start + message.startswith(b"\n", start, end)


cdef bint[256] IN_HOST = [bytes([byte]).isalnum() or byte in b"_.-" for byte in range(256)]
cdef bint[256] IN_ADDRESS = [byte in b"0123456789abcdef.:" for byte in range(256)]


def _route_and_client(bytes received not None):
    cdef bytes text = received.lower() if is_ascii(span_of(received)) else bytes(
        [byte for byte in received.lower() if byte < 128]
    )
    cdef Span rest = span_of(text), word = take_run(&rest, IN_PIECE)
    if not (word.size == 4 and starts(word, b"from") and take_run(&rest, IN_PIECE).size):
        return b"", b""
    cdef unsigned char *semicolon = <unsigned char *>memchr(rest.start, b";", rest.size)
    return text[: semicolon - octets_of(text)] if semicolon else text, client_in(rest)


cdef bytes client_in(Span rest):
    """`rest` ends where its bytes object does, so the NUL after that ends every search."""
    if not starts(rest, b" ("):
        return b""
    cdef const unsigned char *start = rest.start + 2
    cdef const unsigned char *at = start
    while IN_HOST[at[0]]:
        at += 1
    if at > start:
        if at[0] != b" " or starts(rest, b" (helo ") or starts(rest, b" (ehlo "):
            return b""
        at += 1
    if at[0] != b"[":
        return b""
    start = at = at + 1
    if starts(Span(at, rest.start + rest.size - at), b"ipv6:"):
        at += 5
    cdef const unsigned char *digits = at
    while IN_ADDRESS[at[0]]:
        at += 1
    return start[: at - start] if 3 <= at - digits <= 45 and at[0] in b"]%" else b""


cdef bint[256] IN_WORD = [bytes([byte]).isalnum() or byte == ord("$") for byte in range(256)]


def _field_tokens(list fields not None, readers, Py_ssize_t most_bytes, plain, words_of):
    cdef Writer lines = Writer.__new__(Writer)
    cdef bytes name, value, text
    cdef Py_ssize_t pieces, words
    cdef tuple skipped
    for name, value in fields:
        reader = readers[name]
        if reader is None:
            continue
        pieces, words, part, skipped, name_counts = PyTuple_GetSlice(reader, 0, 5)
        if name_counts:
            add_token(lines, name, Span(b"", 0))
        if not (pieces or words):
            continue
        if len(value) > most_bytes:
            value = value[:most_bytes]
        if part is not None:
            text = part(value)
        else:
            text = value.lower() if is_plain(span_of(value)) else plain(value)
        add_tokens(lines, name, text, IN_PIECE, pieces, skipped)
        if words and is_ascii(span_of(text)):
            add_tokens(lines, name, text, IN_WORD, words, skipped)
        elif words:
            add_tokens(lines, name, words_of(text), IN_PIECE, words, skipped)
    return lines.joined()


cdef bint is_plain(Span text) noexcept:
    """Whether it is ASCII, and can hold no encoded word."""
    return is_ascii(text) and not memchr(text.start, b"?", text.size)


cdef int add_tokens(
    Writer lines, bytes name, bytes text, const bint *belongs, Py_ssize_t most, tuple skipped
) except -1:
    cdef Span run, rest = span_of(text)
    cdef bytes word
    for _ in range(most):
        run = take_run(&rest, belongs)
        if not run.size:
            break
        for word in skipped:
            if len(word) == run.size and not memcmp(octets_of(word), run.start, run.size):
                break
        else:
            add_token(lines, name, run)
    return 0


cdef inline int add_token(Writer lines, bytes name, Span run) except -1:
    lines.add(LINE_END)
    lines.add(span_of(name))
    lines.add(Span(b":", 1))
    return lines.add(run)
