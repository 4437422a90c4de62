# For reading/hashing.py and bayes/index.py.

cdef extern from *:
    void prefetch "__builtin_prefetch"(const void *place)

cdef arrays.array UNSIGNED = array.array("I")
cdef uint32_t[256] IS_END = [byte == ord("\n") for byte in range(256)]
cdef uint32_t[256] FACTORS = [0 if end else FACTOR for end in IS_END]


cdef struct Lane:
    uint32_t value
    uint32_t *place


cdef inline void take(Lane *lane, unsigned char byte) noexcept:
    """By tables and without a branch, since no processor can foresee where a word ends."""
    lane.place[0] = lane.value
    lane.place += IS_END[byte] & (lane.value != 0)
    lane.value = (lane.value + byte) * FACTORS[byte]


def hashes(bytes tokens not None):
    # Each byte waits for the product before it, so the two halves are read side by side.
    cdef Py_ssize_t size = len(tokens), middle = line_end(tokens, size // 2, size)
    # A token and its line end take two bytes or more. Each lane may write one place too many.
    cdef arrays.array found = arrays.clone(UNSIGNED, size // 2 + 6, False)
    cdef uint32_t *values = found.data.as_uints
    cdef uint32_t *later = values + middle // 2 + 3
    cdef Lane first = Lane(0, values), second = Lane(0, later)
    cdef unsigned char *text = octets_of(tokens)
    cdef Py_ssize_t count, at, distinct = 0
    cdef uint32_t value
    cdef Py_ssize_t shared = min(middle, size - middle)
    for at in range(shared):
        take(&first, text[at])
        take(&second, text[middle + at])
    for at in range(shared, middle):
        take(&first, text[at])
    for at in range(middle + shared, size):
        take(&second, text[at])
    take(&first, 10)
    take(&second, 10)
    memmove(first.place, later, (second.place - later) * sizeof(uint32_t))
    count = drop_most_repeats(values, (first.place - values) + (second.place - later))
    sort(values, count)
    value = 0
    for at in range(count):
        values[distinct] = values[at]
        distinct += values[at] != value
        value = values[at]
    return found[:distinct]


cdef Py_ssize_t drop_most_repeats(uint32_t *values, Py_ssize_t count) noexcept:
    """Half of the tokens are repeats, and need not be sorted. Says how many values are left."""
    cdef uint32_t[2048] latest
    cdef uint32_t value
    cdef Py_ssize_t at, left = 0
    memset(latest, 0, sizeof(latest))
    for at in range(count):
        values[left] = value = values[at]
        left += latest[value >> 21] != value
        latest[value >> 21] = value
    return left


cdef sort(uint32_t *values, Py_ssize_t count):
    """Hashes are spread evenly, so their leading half nearly sorts them, unless they were chosen."""
    cdef arrays.array spare = arrays.clone(UNSIGNED, count, False)
    sort_by_half(values, spare.data.as_uints, count, 16)
    if not settle(values, count, 2 * count):
        sort_by_half(values, spare.data.as_uints, count, 0)
        sort_by_half(values, spare.data.as_uints, count, 16)


cdef void sort_by_half(uint32_t *values, uint32_t *spare, Py_ssize_t count, int shift) noexcept:
    """By one byte at a time, which takes the same time whatever the values."""
    cdef uint32_t[256] lows, highs
    cdef uint32_t low = 0, high = 0
    cdef Py_ssize_t at
    cdef unsigned char byte
    memset(lows, 0, sizeof(lows))
    memset(highs, 0, sizeof(highs))
    for at in range(count):
        lows[values[at] >> shift & 255] += 1
        highs[values[at] >> shift + 8 & 255] += 1
    for at in range(256):
        lows[at], low = low, low + lows[at]
        highs[at], high = high, high + highs[at]
    for at in range(count):
        byte = values[at] >> shift
        spare[lows[byte]] = values[at]
        lows[byte] += 1
    for at in range(count):
        byte = spare[at] >> shift + 8
        values[highs[byte]] = spare[at]
        highs[byte] += 1


cdef bint settle(uint32_t *values, Py_ssize_t count, Py_ssize_t steps) noexcept:
    """Sorts by insertion, and says whether about so many steps were enough."""
    cdef Py_ssize_t start, at
    for start in range(1, count):
        at = start
        while at and values[at - 1] > values[at]:
            values[at - 1], values[at] = values[at], values[at - 1]
            at -= 1
        steps -= start - at
        if steps < 0:
            return False
    return True


def indexed(weights):
    return IndexedWeights(weights)


cdef class IndexedWeights:
    cdef object weights, raw_score_of_sum
    cdef const uint32_t[::1] tokens
    cdef const int32_t[::1] ratios
    # Where the tokens with the same leading bits start. Hashes are spread evenly, so they are few.
    cdef uint32_t[::1] starts
    cdef int shift

    def __init__(self, weights):
        cdef Py_ssize_t at, bits = max(len(weights.tokens).bit_length(), 1)
        if len(weights.ratios) != len(weights.tokens):
            raise ValueError("each token needs a ratio")
        self.weights, self.raw_score_of_sum = weights, weights.raw_score_of_sum
        self.tokens, self.ratios, self.shift = weights.tokens, weights.ratios, 32 - bits
        self.starts = arrays.clone(UNSIGNED, (1 << bits) + 1, True)
        for at in range(self.tokens.shape[0]):
            self.starts[(self.tokens[at] >> self.shift) + 1] += 1
        for at in range(1 << bits):
            self.starts[at + 1] += self.starts[at]

    def __reduce__(self):
        return indexed, (self.weights,)

    def raw_scores(self, messages):
        return [self.raw_score(hashes) for hashes in messages]

    @cython.boundscheck(False)
    @cython.initializedcheck(False)
    def raw_score(self, const uint32_t[::1] wanted not None):
        cdef Py_ssize_t at, low, high, middle, known = 0, last = self.tokens.shape[0] - 1
        cdef int64_t total = 0
        cdef uint32_t token
        cdef bint is_known
        if last < 0:
            return self.raw_score_of_sum(0, 0)
        # The tables are larger than the processor's cache, so ask for all the places at once.
        for at in range(wanted.shape[0]):
            low = min(self.starts[wanted[at] >> self.shift], last)
            prefetch(&self.tokens[low])
            prefetch(&self.ratios[low])
        for at in range(wanted.shape[0]):
            token = wanted[at]
            low, high = self.starts[token >> self.shift], self.starts[(token >> self.shift) + 1]
            while high - low > 3:
                middle = (low + high) // 2
                low, high = (middle, high) if self.tokens[middle] <= token else (low, middle)
            # The last steps have no branch, which the processor could not foresee.
            low += self.tokens[min(low, last)] < token
            low += self.tokens[min(low, last)] < token
            low = min(low, last)
            is_known = self.tokens[low] == token
            total += self.ratios[low] * is_known
            known += is_known
        return self.raw_score_of_sum(total, known)
