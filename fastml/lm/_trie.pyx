"""Looks n-grams up in a trie whose levels are sorted arrays, keyed by the first word.

Words are spread evenly, so an entry lies near its expected place: as far among its context's
children as its word is among all words. An index gives the first entry for every fourth expected
place, which leaves a few entries to look at. Lookups wait on memory, so many go forward together.

No value in the arrays is trusted, because those of a mapped file have not been checked.
"""

cimport cython
from libc.math cimport log
from libc.stdint cimport int32_t, uint16_t, uint64_t

from fastml._runtime._dispatch cimport prefetch
from fastml._runtime._views cimport start_of
from fastml.lm._lexicon cimport BOS, HEAD, UNK

import numpy as np

cdef enum:
    INTERPOLATED, DIRECT, BACKOFF
    WINDOW = 512  # tokens that go forward together
    AHEAD = 24  # searches between fetching entries and reading them
    FEW = 8  # entries, which three halvings search
    INDEX_BITS = 2
    MAX_LEVELS = 1000

cdef extern from *:
    const uint32_t NONE "0xFFFFFFFFu"

FORMS = {"interpolated": INTERPOLATED, "direct": DIRECT, "backoff": BACKOFF}
MAX_ORDER = MAX_LEVELS
cdef double LOG10_E = 0.4342944819032518


cdef struct Search:
    uint32_t word, low, high, mark
    int32_t slot


cdef struct Hit:
    uint32_t entry
    int32_t slot


cdef inline uint32_t mark_of(Level level, uint32_t low, uint32_t high,
                             uint32_t word) noexcept nogil:
    """Return where the index has the expected place of a word among the entries low..high - 1."""
    cdef uint64_t share = <uint32_t>(word * level.word_step)  # of 2^32
    return (low + (share * (high - low) >> 32)) >> INDEX_BITS


def index_size(n_entries):
    """Return the length of a level's index."""
    return (n_entries >> INDEX_BITS) + 2


def make_index(const uint32_t[:, ::1] contexts, const uint32_t[:, ::1] entries, int64_t n_words):
    """Return the index of a sound level. `n_words` is the rows of the first."""
    cdef Level level = level_of(entries, None, n_words)
    result = np.zeros(index_size(level.count), np.uint32)
    cdef uint32_t[::1] index = result
    cdef const Entry* context = <const Entry*>&contexts[0, 0]
    cdef int64_t i, parent = 0
    with nogil:
        for i in range(level.count):
            while context[parent + 1].first_child <= i:
                parent += 1
            index[1 + mark_of(level, context[parent].first_child, context[parent + 1].first_child,
                              entry_at(level, i).word)] += 1
        for i in range(1, index.shape[0]):
            index[i] += index[i - 1]
    return result


cdef Level level_of(const uint32_t[:, ::1] entries, const uint32_t[::1] index, int64_t n_words):
    cdef Level level
    level.data, level.index = <uint32_t*>start_of(entries), <const uint32_t*>NULL
    level.count, level.width = entries.shape[0] - (entries.shape[1] == 4), entries.shape[1]
    level.word_step = NONE // n_words
    if index is not None:
        level.index = &index[0]
    return level


cdef inline bint begin(Search* search, Level level, const Entry* context, uint32_t word,
                       int32_t slot) noexcept nogil:
    """Start a search among a context's children, and tell whether it has any."""
    cdef uint32_t low = context.first_child, high = min((context + 1).first_child, level.count)
    search.word, search.slot, search.low, search.high = word, slot, low, high
    if level.index:
        # A few children need no index, and all such searches read its first line.
        search.mark = mark_of(level, low, high, word) & -<uint32_t>(high - low > FEW)
        prefetch(level.index + search.mark)
    return low < high


cdef inline void narrow(Search* search, Level level) noexcept nogil:
    """Narrow a search by the index, and fetch its entries."""
    cdef uint32_t low = search.low, high = search.high, skips = -<uint32_t>(high - low <= FEW)
    cdef const uint32_t* marks
    if level.index:
        marks = level.index + search.mark
        search.low = low = min(max(low, marks[0] & ~skips), high - 1)
        search.high = high = max(min(high, marks[1] | skips), low + 1)
    prefetch(entry_at(level, low))
    prefetch(entry_at(level, (<int64_t>low + high) >> 1))
    prefetch(&entry_at(level, high).first_child)


cdef inline int64_t finish(Search* searches, int64_t count, Level level,
                           Hit* hits) noexcept nogil:
    """List the searches that find their words, in order, and return how many."""
    cdef int64_t i, n_hits = 0
    cdef uint32_t low, size, word
    for i in range(min(count, <int64_t>AHEAD)):
        narrow(&searches[i], level)
    for i in range(count):
        if i + AHEAD < count:
            narrow(&searches[i + AHEAD], level)
        low, size, word = searches[i].low, searches[i].high - searches[i].low, searches[i].word
        while size > FEW:
            halve(level, &low, &size, word)
        halve(level, &low, &size, word)
        halve(level, &low, &size, word)
        halve(level, &low, &size, word)
        hits[n_hits] = Hit(low, searches[i].slot)
        n_hits += entry_at(level, low).word == word
    return n_hits


cdef inline void halve(Level level, uint32_t* low, uint32_t* size, uint32_t word) noexcept nogil:
    cdef uint32_t half = size[0] >> 1
    low[0] += half & -<uint32_t>(entry_at(level, low[0] + half).word <= word)
    size[0] -= half


cdef void score_window(Trie trie, const int32_t* cells, int64_t count, uint32_t* carried,
                       int64_t* reach, double* values, uint16_t* lengths) noexcept nogil:
    """Score the cells 0 to count - 1. The outputs have room on both sides.

    `carried` is each level's n-gram that ends at the cell before, and `reach` the length of the
    longest that could. Hits go from the last cell back, so that a cell has its own share of a level
    before the cell before it weights it for the next.
    """
    cdef Search searches[WINDOW + 1]
    cdef Hit hits[WINDOW + 2]
    cdef int32_t following[WINDOW + 1]
    cdef int32_t reach_room[WINDOW + 2]
    cdef int32_t* reaches = &reach_room[1]
    cdef Level level = trie.levels[0], longer
    cdef int64_t i, j, k, later, n_hits = 0, n_searches, n_levels = trie.levels.size()
    cdef int form = trie.form
    cdef const Entry* entry
    cdef bint is_listed
    for i in range(count - 1, -1, -1):
        following[i], values[i] = cells[i], 0
        hits[n_hits] = Hit(cells[i] if cells[i] >= 0 else <int32_t>BOS, i)
        prefetch(entry_at(level, hits[n_hits].entry))
        n_hits += cells[i] >= HEAD
    following[count] = reach_room[0] = reaches[count] = -1
    (values - 1)[0] = values[count] = 0
    for i in range(count if form == DIRECT else 0):
        reach[0] = min(reach[0] + 1, n_levels) if cells[i] >= 0 else cells[i] == HEAD
        reaches[i], values[i] = reach[0], trie.base * (reach[0] > 1)
    for k in range(n_levels):
        level, longer = trie.levels[k], trie.levels[min(k + 1, n_levels - 1)]
        hits[n_hits], later, n_searches = Hit(carried[k], -1), count, 0
        j, n_hits = n_hits, n_hits + (carried[k] != NONE)
        carried[k] = hits[0].entry if j and hits[0].slot == count - 1 else NONE
        for j in range(n_hits):
            i, entry = hits[j].slot, entry_at(level, hits[j].entry)
            if form == BACKOFF:
                is_listed = entry.own == entry.own  # NaN marks what is only there as a context
                values[i] = entry.own if is_listed else values[i]
                lengths[i] = k + 1 if is_listed else lengths[i]
            else:
                values[i] += entry.own if form == INTERPOLATED or reaches[i] == k + 1 else 0
                lengths[i] = k + 1
            if k + 1 == n_levels:
                continue
            if form == BACKOFF:
                values[i + 1] += entry.weight
            elif form == INTERPOLATED or reaches[i + 1] == k + 2:
                values[i + 1] *= entry.weight
            # Only an ARPA file can have an n-gram without its suffix.
            n_searches += (
                begin(&searches[n_searches], longer, entry, following[i + 1], i + 1)
                & (following[i + 1] >= 0) & ((later == i + 1) | (form == BACKOFF))
            )
            later = i
        n_hits = finish(searches, n_searches, longer, hits)
    for i in range(count):
        if cells[i] < 0:
            values[i], lengths[i] = form != BACKOFF, 0


cdef struct Scoring:
    uint32_t carried[MAX_LEVELS]
    int64_t reach
    double values[WINDOW + 2]  # from 1
    uint16_t lengths[WINDOW + 2]


cdef inline int64_t score_from(Trie trie, Scoring* state, const int32_t* cells, int64_t first,
                               int64_t total) noexcept nogil:
    """Score the next window of a stream, and return its size."""
    cdef int64_t k, count = min(<int64_t>WINDOW, total - first)
    if not first:
        state.reach = 0
        for k in range(<int64_t>trie.levels.size()):
            state.carried[k] = NONE
    score_window(trie, cells + first, count, state.carried, &state.reach, &state.values[1],
                 &state.lengths[1])
    return count


cdef inline double score_at(Trie trie, const Scoring* state, int64_t i) noexcept nogil:
    return state.values[i + 1] if trie.form == BACKOFF else LOG10_E * log(state.values[i + 1])


@cython.final
cdef class Trie:
    """Levels of `Entry` rows, and the indexes of the first few above the unigrams.

    interpolated: p = own + the context's weight * p of the shorter context.
    direct: the same in the longest context alone, with `base` for the shorter one's p.
    backoff: values are log10, and p = own, or else weight * p of the shorter context.
    """

    def __cinit__(self, arrays, indexes, form, base, table):
        self.arrays, self.form, self.base = (*arrays, *indexes), FORMS[form], base
        self.encoder = Encoder(table)
        if len(arrays) > MAX_LEVELS:
            raise ValueError(f"a model has at most {MAX_ORDER} orders")
        for k, array in enumerate(arrays):
            index = indexes[k - 1] if 0 < k <= len(indexes) else None
            self.levels.push_back(level_of(array, index, len(arrays[0])))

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
                    scores[first], lengths[first] = score_at(self, &state, i), state.lengths[i + 1]
                    first += 1
        return result

    def total(self, sentence, bint bos, bint eos):
        """Return a string's log10 probability, or None if it may be unsegmented."""
        cdef int64_t first = 0, i
        cdef double total = 0, product = 1
        cdef Scoring state
        cdef Encoder encoder = self.encoder  # which the GIL guards
        if not encoder.take_only(sentence, bos, eos):
            return None
        while first < <int64_t>encoder.cells.size():
            for i in range(
                score_from(self, &state, encoder.cells.data(), first, encoder.cells.size())
            ):
                if self.form == BACKOFF:
                    total += state.values[i + 1]
                else:
                    product *= state.values[i + 1]
                    if product < 1e-100:
                        total, product = total + LOG10_E * log(product), 1
                first += 1
        return total + LOG10_E * log(product)

    def listed(self, sentence, bint bos, bint eos):
        """As `total`, giving (score, length, is unknown) for each word."""
        cdef int64_t first = 0, i
        cdef Scoring state
        if not self.encoder.take_only(sentence, bos, eos):
            return None
        # A copy, because making objects may run a finaliser that scores another sentence.
        cdef vector[int32_t] cells = self.encoder.cells
        cdef list words = []
        while first < <int64_t>cells.size():
            for i in range(score_from(self, &state, cells.data(), first, cells.size())):
                if first:
                    words.append(
                        (score_at(self, &state, i), state.lengths[i + 1], cells[first] == UNK)
                    )
                first += 1
        return words

    def children(self, int64_t k, const uint32_t[::1] parents, const uint32_t[:] words):
        """Return the entry of level `k` for each word after a parent. Either may be NONE."""
        result = np.full(parents.shape[0], NONE, np.uint32)
        cdef uint32_t[::1] found = result
        cdef Search searches[WINDOW]
        cdef Hit hits[WINDOW]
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
                                   i - first)
                for i in range(finish(searches, n, level, hits)):
                    found[first + hits[i].slot] = hits[i].entry
                first += count
        return result
