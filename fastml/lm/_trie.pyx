"""Looks n-grams up in a trie whose levels are sorted arrays, keyed by the first word.

Lookups wait on memory, so many go forward together, each a step at a time. No index in the arrays is
trusted, because those of a mapped file have not been checked.
"""

cimport cython
from libc.math cimport log
from libc.stdint cimport int32_t, uint16_t

from fastml._runtime._dispatch cimport prefetch
from fastml.lm._lexicon cimport BOS, HEAD

import numpy as np

cdef enum:
    INTERPOLATED, DIRECT, BACKOFF
    WINDOW = 256  # tokens that go forward together
    MAX_GUESSES = 8  # by interpolation, before a search halves its range instead
    MAX_LEVELS = 1000

FORMS = {"interpolated": INTERPOLATED, "direct": DIRECT, "backoff": BACKOFF}
MAX_ORDER = MAX_LEVELS
cdef uint32_t NONE = 0xFFFFFFFF
cdef double LOG10_E = 0.4342944819032518


cdef struct Search:
    # The word is among the entries low..high - 1, whose words are low_word..high_word - 1.
    uint32_t word, low, high, low_word, high_word, probe, slot


cdef inline void aim(Search* search, Level level, bint guesses) noexcept nogil:
    cdef int64_t size = search.high - search.low, step = size // 2
    cdef int64_t above = <int64_t>search.word - search.low_word
    if guesses:
        step = <int64_t>(<float>above * size / <float>(search.high_word - search.low_word))
    search.probe = search.low + max(min(step, size - 1), 0)
    prefetch(entry_at(level, search.probe))


cdef inline bint begin(Search* search, Level level, const Entry* context, uint32_t word,
                       uint32_t n_words, uint32_t slot) noexcept nogil:
    """Start a search among a context's children, and tell whether it has any."""
    search.word, search.slot, search.low_word, search.high_word = word, slot, 0, n_words
    search.low, search.high = context.first_child, min((context + 1).first_child, level.count)
    aim(search, level, True)
    return search.low < search.high


cdef void run(Search* searches, int64_t count, Level level, uint32_t* found) noexcept nogil:
    """Set `found[slot]` for each search to the word's entry, or NONE."""
    cdef int64_t i, n_left, n_rounds = 0
    cdef uint32_t word, is_above
    cdef Search search
    while count:
        n_left, n_rounds = 0, n_rounds + 1
        for i in range(count):
            search = searches[i]
            word = entry_at(level, search.probe).word
            found[search.slot] = search.probe | -<uint32_t>(word != search.word)
            is_above = -<uint32_t>(search.word > word)  # a mask, so that nothing is mispredicted
            search.low += (search.probe + 1 - search.low) & is_above
            search.low_word += (word + 1 - search.low_word) & is_above
            search.high += (search.probe - search.high) & ~is_above
            search.high_word += (word - search.high_word) & ~is_above
            search.high_word += search.high_word == search.low_word
            aim(&search, level, n_rounds < MAX_GUESSES)
            searches[n_left] = search
            n_left += (word != search.word) & (search.low < search.high)
        count = n_left


cdef void score_window(Trie trie, const int32_t* cells, int64_t count, uint32_t* carried,
                       int64_t* reach, double* values, uint16_t* lengths) noexcept nogil:
    """Score some cells. `carried` is each level's n-gram that ends at the cell before them, and
    `reach` the number of cells up to there that are context."""
    cdef Search searches[WINDOW]
    cdef uint32_t rows[2][WINDOW + 1]
    cdef int32_t reaches[WINDOW]
    cdef uint16_t open_cells[WINDOW]
    cdef uint32_t* shorter = rows[0]  # from 1: the n-gram of the last level that ends at each cell
    cdef uint32_t* longer = rows[1]
    cdef Level above, level = trie.levels[0]
    cdef uint32_t n_words = level.count, word
    cdef int64_t i, j, k, n_open, n_searches
    cdef int form = trie.form
    cdef const Entry* entry
    for i in range(count):
        word = cells[i] if cells[i] >= 0 else <uint32_t>BOS
        shorter[i + 1] = word if cells[i] >= HEAD else NONE
        reach[0] = min(reach[0] + 1, trie.order) if cells[i] >= 0 else cells[i] == HEAD
        reaches[i] = reach[0] if cells[i] >= 0 else 0
        values[i], lengths[i] = entry_at(level, word).own, 1
    for k in range(1, <int64_t>trie.levels.size()):
        above, level = level, trie.levels[k]
        shorter[0], carried[k - 1], n_open, n_searches = carried[k - 1], shorter[count], 0, 0
        for i in range(count):
            longer[i + 1], open_cells[n_open] = NONE, i
            n_open += (shorter[i] != NONE) & (cells[i] >= 0)
        for i in range(count if form == DIRECT else 0):
            if reaches[i] > k:
                values[i] = trie.base
        for j in range(n_open):
            i = open_cells[j]
            entry = entry_at(above, shorter[i])
            if form == BACKOFF:
                values[i] += entry.weight
            else:
                values[i] *= entry.weight
            # Only an ARPA file can have an n-gram without its suffix.
            n_searches += begin(&searches[n_searches], level, entry, cells[i], n_words, i + 1) & (
                (shorter[i + 1] != NONE) | (form == BACKOFF)
            )
        run(searches, n_searches, level, longer)
        n_searches = 0
        for j in range(n_open):
            open_cells[n_searches] = i = open_cells[j]
            n_searches += longer[i + 1] != NONE
        for j in range(n_searches):
            i = open_cells[j]
            entry = entry_at(level, longer[i + 1])
            if form != BACKOFF:
                values[i], lengths[i] = values[i] + entry.own, k + 1
            elif entry.own == entry.own:  # NaN marks what is only there as a context
                values[i], lengths[i] = entry.own, k + 1
        shorter, longer = longer, shorter
    for i in range(count):
        if cells[i] < 0:
            values[i], lengths[i] = 0 if form == BACKOFF else 1, 0


cdef struct Scoring:
    uint32_t carried[MAX_LEVELS]
    int64_t reach
    double values[WINDOW]
    uint16_t lengths[WINDOW]


cdef inline int64_t score_from(Trie trie, Scoring* state, const int32_t* cells, int64_t first,
                               int64_t total) noexcept nogil:
    """Score the next window of a stream, and return its size."""
    cdef int64_t k, count = min(<int64_t>WINDOW, total - first)
    if not first:
        state.reach = 0
        for k in range(<int64_t>trie.levels.size()):
            state.carried[k] = NONE
    score_window(trie, cells + first, count, state.carried, &state.reach, state.values,
                 state.lengths)
    return count


@cython.final
cdef class Trie:
    """Levels of `Entry` rows. Each but the last has one more row, for its `first_child`.

    interpolated: p = own + the context's weight * p of the shorter context.
    direct: the same in the longest context alone, with `base` for the shorter one's p.
    backoff: values are log10, and p = own, or else weight * p of the shorter context.
    """

    def __cinit__(self, arrays, form, base, table):
        cdef const uint32_t[:, ::1] array
        self.arrays, self.form, self.order, self.base = arrays, FORMS[form], len(arrays), base
        self.encoder = Encoder(table)
        if len(arrays) > MAX_LEVELS:
            raise ValueError(f"a model has at most {MAX_ORDER} orders")
        for array in arrays:
            self.levels.push_back(
                Level(&array[0, 0], array.shape[0] - (array.shape[1] == 4), array.shape[1])
            )

    def score(self, const int32_t[::1] stream):
        """Return each cell's log10 probability, and the length of the n-gram that it matched."""
        result = np.empty(stream.shape[0]), np.empty(stream.shape[0], np.uint16)
        cdef double[::1] scores = result[0]
        cdef uint16_t[::1] lengths = result[1]
        cdef int64_t first = 0, i
        cdef Scoring state
        with nogil:
            while first < stream.shape[0]:
                for i in range(score_from(self, &state, &stream[0], first, stream.shape[0])):
                    scores[first], lengths[first] = state.values[i], state.lengths[i]
                    if self.form != BACKOFF:
                        scores[first] = LOG10_E * log(state.values[i])
                    first += 1
        return result

    def total(self, sentence, bint bos, bint eos):
        """Return a string's log10 probability, or None if it may be unsegmented."""
        cdef int64_t first = 0, i
        cdef double total = 0, product = 1
        cdef Scoring state
        cdef Encoder encoder = self.encoder  # which the GIL guards
        encoder.start(bos, eos)
        encoder.add_sentence(sentence)
        if encoder.has_long_unknown:
            return None
        while first < <int64_t>encoder.cells.size():
            for i in range(
                score_from(self, &state, encoder.cells.data(), first, encoder.cells.size())
            ):
                if self.form == BACKOFF:
                    total += state.values[i]
                else:
                    product *= state.values[i]
                    if product < 1e-100:
                        total, product = total + LOG10_E * log(product), 1
                first += 1
        return total + LOG10_E * log(product)

    def children(self, int64_t k, const uint32_t[::1] parents, const uint32_t[:] words):
        """Return the entry of level `k` for each word after a parent. Either may be -1: none."""
        result = np.full(parents.shape[0], NONE, np.uint32)
        cdef uint32_t[::1] found = result
        cdef Search searches[WINDOW]
        cdef Level above = self.levels[k - 1], level = self.levels[k]
        cdef int64_t first = 0, count, i, n
        with nogil:
            while first < parents.shape[0]:
                count, n = min(<int64_t>WINDOW, parents.shape[0] - first), 0
                for i in range(first, first + count):
                    prefetch(entry_at(above, parents[i]))
                for i in range(first, first + count):
                    if parents[i] < above.count:
                        n += begin(&searches[n], level, entry_at(above, parents[i]), words[i],
                                   self.levels[0].count, i - first)
                run(searches, n, level, &found[first])
                first += count
        return result
