# For reading/html/. The Python forms have the comments on what HTML means.

cdef extern from "Python.h":
    int PyUnicode_KIND(object text)
    void *PyUnicode_DATA(object text)
    Py_UCS4 PyUnicode_READ(int kind, void *data, Py_ssize_t at)
    Py_ssize_t PyUnicode_FindChar(object text, Py_UCS4 letter, Py_ssize_t start, Py_ssize_t end, int way)


cdef struct Text:
    # A view of a string, which the caller keeps alive.
    void *letters
    int kind
    Py_ssize_t size


cdef inline Text view_of(str text) noexcept:
    return Text(PyUnicode_DATA(text), PyUnicode_KIND(text), len(text))


cdef inline Py_UCS4 letter_at(Text text, size_t at) noexcept:
    """Past the end stands a NUL, which no syntax asks for."""
    return PyUnicode_READ(text.kind, text.letters, at) if at < <size_t>text.size else 0


cdef inline Py_ssize_t next_of(Text text, Py_UCS4 wanted, Py_ssize_t at) noexcept:
    cdef char *found
    if text.kind == 1 and at < text.size:
        found = <char *>memchr(<char *>text.letters + at, wanted, text.size - at)
        return found - <char *>text.letters if found else text.size
    while at < text.size and letter_at(text, at) != wanted:
        at += 1
    return min(at, text.size)


cdef inline bint is_html_space(Py_UCS4 letter) noexcept:
    return letter <= " " and letter in " \t\n\f\r"


cdef inline Py_ssize_t past_spaces(Text text, Py_ssize_t at) noexcept:
    while letter_at(text, at).isspace():
        at += 1
    return at


cdef inline bint is_ascii_letter(Py_UCS4 letter) noexcept:
    return "a" <= letter <= "z" or "A" <= letter <= "Z"


cdef bint spells(Text text, Py_ssize_t at, const char *word) noexcept:
    """Whether a word of small ASCII letters stands there, in either case."""
    while word[0] and <int>letter_at(text, at) | 32 == word[0]:
        at, word = at + 1, word + 1
    return not word[0]


def split_markup(str page not None, Py_ssize_t most):
    cdef Text html = view_of(page)
    cdef list pieces = []
    cdef Py_ssize_t text_start = 0, end, at = next_of(html, "<", 0)
    while at < html.size and len(pieces) < 2 * most:
        end = markup_end(html, at + 1)
        if end > at + 1:
            pieces.append(page[text_start:at])
            pieces.append(page[at + 1 : end])
            text_start = end + (letter_at(html, end) == ">")
        at = next_of(html, "<", end)
    pieces.append(page[text_start:])
    return pieces


cdef (const char *)[3] RAW_TEXT = [b"style", b"script", b"title"]


cdef Py_ssize_t markup_end(Text html, Py_ssize_t at) noexcept:
    """`at` follows a "<". If no markup starts there, it is returned."""
    cdef Py_UCS4 first = letter_at(html, at)
    cdef const char *name
    if first in "sStT":
        for name in RAW_TEXT:
            if spells(html, at, name) and letter_at(html, at + strlen(name)) in " \t\n\f\r/>":
                return raw_text_end(html, at, name)
    if is_ascii_letter(letter_at(html, at + (first == "/"))):
        return tag_end(html, at)
    if first == "!" and letter_at(html, at + 1) == letter_at(html, at + 2) == "-":
        return comment_end(html, at + 3)
    return next_of(html, ">", at) if first in "!?/" else at


cdef Py_ssize_t raw_text_end(Text html, Py_ssize_t at, const char *name) noexcept:
    at = next_of(html, "<", at)
    while at < html.size and not (letter_at(html, at + 1) == "/" and spells(html, at + 2, name)):
        at = next_of(html, "<", at + 1)
    return at


cdef Py_ssize_t tag_end(Text html, Py_ssize_t at) noexcept:
    cdef Py_UCS4 letter
    while at < html.size:
        letter = letter_at(html, at)
        if letter == ">":
            break
        at += 1
        if letter == "=":
            while is_html_space(letter_at(html, at)):
                at += 1
            letter = letter_at(html, at)
            if letter in "\"'":
                at = next_of(html, letter, at + 1) + 1
    return min(at, html.size)


cdef Py_ssize_t comment_end(Text html, Py_ssize_t start) noexcept:
    cdef Py_ssize_t dashes, at = next_of(html, ">", start)
    if at == start or (at == start + 1 and letter_at(html, start) == "-"):
        return at
    while at < html.size:
        dashes = at - 2 - (letter_at(html, at - 1) == "!")
        if dashes >= start and letter_at(html, dashes) == letter_at(html, dashes + 1) == "-":
            break
        at = next_of(html, ">", at + 1)
    return at


cdef inline bint is_odd_space(Py_UCS4 letter) noexcept:
    return not " " <= letter <= "~" and letter.isspace() and not is_html_space(letter)


cdef str plainly_spaced(str markup):
    cdef Text text = view_of(markup)
    cdef Py_ssize_t at
    cdef Py_UCS4 letter
    for at in range(text.size):
        if is_odd_space(letter_at(text, at)):
            return "".join(["\ufffd" if is_odd_space(letter) else letter for letter in markup])
    return markup


# The fields of a `Tag`, of its `Styles` and of a `Look`, by their places.
cdef enum:
    ENDS, BREAKS, STARTS, ENCLOSES, STYLES, STYLED, IS_SHEET, URL
cdef enum:
    ELEMENT
cdef enum:
    LEGIBLE, REMOVED


cdef inline object field_of(named, Py_ssize_t place):
    """Far sooner than by its name."""
    return <object>PyTuple_GetItem(named, place)


def _meanings(sources, kinds, frozenset telling not None, dict url_names not None):
    cdef str source
    return {source: meaning(plainly_spaced(source), kinds, telling, url_names) for source in sources}


cdef object meaning(str source, kinds, frozenset telling, dict url_names):
    cdef Text text = view_of(source)
    cdef dict looks = {}, others = {}
    cdef Py_ssize_t start = letter_at(text, 0) == "/", end
    cdef Py_ssize_t at = word_end(text, start, "/", ">")
    cdef Py_UCS4 quote
    if not is_ascii_letter(letter_at(text, start)):
        return kinds["", (), False, False]
    spelling = lowered(source, 0, min(at, start + 40))
    url_name = url_names.get(spelling)
    while at < text.size:
        start, at = at, word_end(text, at, "/", "=")
        if at == start:
            at += 1
            continue
        name = lowered(source, start, at)
        start = end = at = past_spaces(text, at)
        if letter_at(text, at) == "=":
            start = past_spaces(text, at + 1)
            quote = letter_at(text, start)
            if quote in "\"'":
                start += 1
                end = next_of(text, quote, start)
                at = end + 1
            else:
                end = at = word_end(text, start, " ", " ")
        if name in telling:
            looks.setdefault(name, source[start:end])
        elif url_name is not None:
            others.setdefault(name, source[start:end])
    is_closed = letter_at(text, text.size - 1) == "/"
    tag = kinds[spelling, tuple(looks.items()) if looks else (), "href" in others, is_closed]
    url = others.get(url_name) if others else None
    if not url or (others.get("width") in ("0", "1") and others.get("height") in ("0", "1")):
        return tag
    return tuple.__new__(type(tag), PyTuple_GetSlice(tag, 0, URL) + (url,))


cdef inline Py_ssize_t word_end(Text text, Py_ssize_t at, Py_UCS4 one, Py_UCS4 other) noexcept:
    """At the next space, or the next of the two letters."""
    cdef Py_UCS4 letter
    while at < text.size:
        letter = letter_at(text, at)
        if letter == one or letter == other or letter.isspace():
            break
        at += 1
    return at


cdef list NAMES = [""] * NAMES_KEPT


cdef str lowered(str source, Py_ssize_t start, Py_ssize_t end):
    """A name. The usual ones are made once, and then their hashes are known too."""
    cdef Text text = view_of(source)
    cdef unsigned char[LONGEST_NAME_KEPT] small
    cdef Py_ssize_t at, size = end - start
    for at in range(size):
        if at == LONGEST_NAME_KEPT or letter_at(text, start + at) > 127:
            return source[start:end].lower()
        small[at] = LOWER[<unsigned char>letter_at(text, start + at)]
    at = place_of_name(small, size)
    cdef str name = NAMES[at]
    if len(name) != size or memcmp(PyUnicode_DATA(name), small, size):
        NAMES[at] = name = (<char *>small)[:size].decode("ascii")
    return name


def _written(str source not None, frozenset names not None):
    cdef Text css = view_of(source)
    cdef list written = []
    cdef Py_ssize_t start, bang, at = -1
    while at < css.size:
        start = at = past_spaces(css, at + 1)
        while "a" <= letter_at(css, at) <= "z" or letter_at(css, at) == "-":
            at += 1
        name = lowered(source, start, at)
        at = past_spaces(css, at)
        if letter_at(css, at) == ":" and name in names:
            start = at + 1
            at = next_of(css, ";", at)
            at = bang if (bang := PyUnicode_FindChar(source, "!", start, at, 1)) >= 0 else at
            important = letter_at(css, at) == "!" and source.startswith("important", past_spaces(css, at + 1))
            written.append((name, source[start:at], important))
        at = next_of(css, ";", at)
    return written


cdef struct Meeting:
    # A look, the styles of an element inside it, and that element's look.
    PyObject *outer
    PyObject *styles
    PyObject *inner


def _walk(list tags not None, list texts not None, sheet, dict lists not None):
    cdef list shown = [], links = [], stack = [], link = None, each
    cdef dict images = {}, depths = {}, looks = {}, rules = sheet.rules
    cdef str name, text, url, base = ""
    cdef Py_ssize_t at, depth
    # Styles are slow to hash, and the same objects meet again. `tags` and `looks` keep them alive.
    cdef Meeting[128] meetings
    cdef Meeting *met
    memset(meetings, 0, sizeof(meetings))
    look = sheet.page_look
    for at in range(len(tags)):
        tag, text = tags[at], texts[at]
        name = field_of(tag, ENDS)
        depth = depths.get(name, 0) if name else 0
        if depth and (depth == len(stack) or (
            depth >= <Py_ssize_t>depths.get("table", 0)
            and not (name in lists and max([depths.get(outer, 0) for outer in lists[name]]) > depth)
        )):
            if field_of(tag, BREAKS) and not field_of(look, REMOVED):
                shown.append("\n")
            while len(stack) >= depth:
                name, depths[name], look, link = <tuple>stack.pop()
        name = field_of(tag, STARTS)
        if name:
            inner, styles = look, field_of(tag, STYLES)
            if field_of(tag, STYLED) or (rules and (field_of(styles, ELEMENT) in rules or "*" in rules)):
                met = &meetings[<uint32_t>((<size_t><void *>look ^ 3 * <size_t><void *>styles) * FACTOR) >> 25]
                if met.outer != <PyObject *>look or met.styles != <PyObject *>styles:
                    key = look, styles
                    inner = looks.get(key) or looks.setdefault(key, sheet.restyled(*key))
                    met[0] = Meeting(<PyObject *>look, <PyObject *>styles, <PyObject *>inner)
                inner = <object>met.inner
            if field_of(tag, BREAKS) and not field_of(inner, REMOVED):
                shown.append("\n")
            url = field_of(tag, URL)
            if url and name != "a":
                if name == "base":
                    base = base or url
                elif not (inner.removed or inner.invisible):
                    if name == "img":
                        images[url] = None
                    else:
                        links.append([url, ""])
                    if link:
                        link.append("")
            if field_of(tag, ENCLOSES):
                stack.append((name, depths.get(name, 0), look, link))
                depths[name] = len(stack)
                look = inner
                if name == "a":
                    link = [url] if url else None
                    if link:
                        links.append(link)
        if not text:
            continue
        if not field_of(look, LEGIBLE):
            shown.append("" if look.removed or look.is_tiny else " ")
        elif link and past_spaces(view_of(text), 0) < len(text):
            link.append(text)
            shown.append(text.replace("://", " "))
        else:
            shown.append(text)
    seen = dict.fromkeys([(each[0], "".join(each[1:])) for each in links if len(each) > 1])
    return "".join(shown), list(seen), list(images), base
