"""The word2vec loop over one chunk of a corpus: subsample, form windows, pick outputs, step."""

cimport cython
from libc.math cimport M_LN2, log
from libc.stdint cimport int32_t, int64_t, uint8_t, uint32_t, uint64_t, uintptr_t
from libc.stdlib cimport free, malloc
from libc.string cimport memcpy, memset

from fastml._runtime._dispatch cimport (
    Likelihood,
    Tiles,
    Window,
    active_tiles,
    kLineFloats,
    kMaxGroup,
    kOutputSlack,
    kScratchPerOutput,
    prefetch,
)
from fastml._runtime._random cimport below, draw, start_stream
from fastml.text._blocks cimport N_MARKERS, SENTENCE_END
from fastml.word2vec._private cimport (
    INPUTS,
    MERGE_INTERVAL,
    N_MATRICES,
    NODES,
    WORDS,
    Matrix,
    ThreadView,
    row_of,
)

import numpy as np

cdef enum:
    AHEAD = 2  # outputs are listed this many windows early, so their rows can be on their way
    RING = 8  # windows whose lists are kept: a power of two above AHEAD
    CACHED_NODES = 256  # the top of the tree, which is used too often to need prefetching
    POLL_WORK = 1_000_000_000  # multiply-adds between looks for Ctrl-C: under 0.1 s
    # Each drawn negative serves this many windows, which saves most of the memory traffic. The
    # windows lie far enough apart to share no word: neighbours would teach it the same thing.
    USES = 8
    MAX_APART = 20  # the radius up to which that holds; further, and the row has left the cache

# A step's pairs all see the same old values, so a row that is in n of them takes n steps
# blind. Steps are kept small enough that alpha * n stays under this.
cdef double STEP_LIMIT = 0.5
cdef float[2] BRANCH_SIGNS = [1, -1]


cdef struct Plan:
    # One window's outputs: the centre word, its path from the leaf up, then its negatives.
    float** rows
    float* signs
    int count
    # The rows to prefetch. They start just before `rows` and run on into it.
    float** cold
    int n_cold


cdef struct Chunk:
    # The words that survive subsampling. Word i's sentence spans first[i] .. last[i].
    int32_t* words
    float** inputs
    int32_t* first
    int32_t* last
    int32_t count, sentence_start
    # Use number u of a negative is noise[u // USES + u % USES * gap].
    float** noise
    uint64_t n_uses
    uint64_t random
    # Where some rows are frozen: which, and room for one window's inputs and their stand-ins.
    const uint8_t* frozen
    float** thawed
    float* stand_ins
    Matrix matrices[N_MATRICES]
    Plan plans[RING]
    Window window
    double loss
    int64_t n_predictions, n_hopeless
    int step_outputs


cdef inline void* take(uintptr_t* cursor, size_t n_bytes) noexcept nogil:
    """Cut a piece that starts on a cache line from a larger allocation."""
    cdef uintptr_t start = (cursor[0] + 63) & ~(<uintptr_t>63)
    cursor[0] = start + n_bytes
    return <void*>start


cdef void clear_likelihood(Likelihood* likelihood) noexcept nogil:
    cdef int i
    for i in range(kLineFloats):
        likelihood.mantissa[i], likelihood.exponent[i], likelihood.hopeless[i] = 1, 0, 0


cdef void collect_loss(Chunk* chunk) noexcept nogil:
    cdef Likelihood* likelihood = &chunk.window.likelihood
    cdef int i
    for i in range(kLineFloats):
        chunk.loss -= log(<double>likelihood.mantissa[i]) + M_LN2 * likelihood.exponent[i]
        chunk.n_hopeless += likelihood.hopeless[i]
    clear_likelihood(likelihood)


cdef void stand_in_for_frozen(Chunk* chunk, int64_t low, int64_t centre) noexcept nogil:
    """Give the window a throwaway copy of each frozen input row."""
    cdef int64_t stride = chunk.matrices[INPUTS].stride, i, position
    for i in range(chunk.window.n_inputs):
        chunk.thawed[i], position = chunk.window.inputs[i], low + 1 + i
        if chunk.frozen[chunk.words[low if position == centre else position]]:
            chunk.thawed[i] = chunk.stand_ins + i * stride
            memcpy(chunk.thawed[i], chunk.window.inputs[i], stride * sizeof(float))
    chunk.window.inputs = chunk.thawed


cdef inline float* due_row(Chunk* chunk, int32_t i) noexcept nogil:
    """Return the row to merge after window `i`, or null.

    The turn passes from the input along the outputs, so a row is merged once in MERGE_INTERVAL
    uses, and the traffic between cores comes evenly rather than in bursts.
    """
    cdef Plan* plan = &chunk.plans[i & (RING - 1)]
    cdef int turn = i & (MERGE_INTERVAL - 1)
    if turn == 0:
        return chunk.inputs[i]
    return plan.rows[turn - 1] if turn <= plan.count else NULL


@cython.final
cdef class WindowTrainer:
    """Trains chunks of a corpus. It is never written to, so every thread shares one.

    `survival` is each word's chance to outlive subsampling. `aliases` comes from `alias_table`,
    and `top_share` is the likeliest negative's chance. `path_starts` and `paths` come from
    `paths_of`. `poll` raises when a long chunk should stop.
    """

    cdef const uint32_t[::1] keep  # survival * 2^31, after a zero for each marker
    cdef const uint32_t[:, ::1] aliases
    cdef const int64_t[::1] path_starts
    cdef const int32_t[::1] paths
    cdef object poll
    cdef uint64_t seed
    cdef double top_share
    cdef int radius, negative, gap, max_outputs
    cdef bint skipgram, tree, cbow_mean, shrink

    def __init__(self, settings, *, survival, aliases, top_share, path_starts, paths, poll):
        self.keep = np.append(np.zeros(N_MARKERS), np.ceil(survival * 2.0**31)).astype(np.uint32)
        self.aliases, self.path_starts, self.paths = aliases, path_starts, paths
        self.poll, self.seed, self.top_share = poll, settings.seed, top_share
        self.radius, self.shrink = settings.window, settings.shrink_windows
        self.skipgram, self.cbow_mean = settings.sg, settings.cbow_mean
        self.negative, self.tree = settings.negative, len(paths) > 0
        self.max_outputs = np.diff(path_starts).max(initial=0) + 1 + self.negative
        self.gap = (2 * min(self.radius, MAX_APART) + 1) * self.negative // USES + 2

    cdef inline int64_t noise_size(self, int64_t n_windows) noexcept nogil:
        return n_windows * self.negative // USES + 1 + USES * self.gap

    cdef size_t lay_out(self, Chunk* chunk, void* memory, int64_t n_tokens) noexcept nogil:
        """Point the chunk's arrays into `memory`, and return the bytes that they need."""
        cdef uintptr_t cursor = <uintptr_t>memory
        cdef size_t slots = self.max_outputs + kOutputSlack, before = self.negative // USES + 4
        cdef int i
        chunk.words = <int32_t*>take(&cursor, (n_tokens + 2 * RING) * sizeof(int32_t))
        chunk.inputs = <float**>take(&cursor, n_tokens * sizeof(float*))
        chunk.first = <int32_t*>take(&cursor, n_tokens * sizeof(int32_t))
        chunk.last = <int32_t*>take(&cursor, n_tokens * sizeof(int32_t))
        chunk.noise = <float**>take(&cursor, self.noise_size(n_tokens) * sizeof(float*))
        for i in range(RING):
            chunk.plans[i].rows = <float**>take(&cursor, (before + slots) * sizeof(float*)) + before
            chunk.plans[i].signs = <float*>take(&cursor, slots * sizeof(float))
        chunk.window.hidden = <float*>take(&cursor, chunk.matrices[INPUTS].stride * sizeof(float))
        chunk.window.scratch = <float*>take(&cursor, kScratchPerOutput * slots * sizeof(float))
        if chunk.frozen != NULL:
            slots = min(2 * <int64_t>self.radius, n_tokens)
            chunk.thawed = <float**>take(&cursor, slots * sizeof(float*))
            chunk.stand_ins = <float*>take(
                &cursor, slots * chunk.matrices[INPUTS].stride * sizeof(float)
            )
        return cursor - <uintptr_t>memory + 64

    cdef void clear_scratch(self, Chunk* chunk) noexcept nogil:
        """Make the slack that the tiles read, and then ignore, harmless."""
        cdef int i, j, slots = self.max_outputs + kOutputSlack
        for i in range(RING):
            for j in range(slots):
                chunk.plans[i].rows[j], chunk.plans[i].signs[j] = chunk.window.hidden, 0
        memset(chunk.window.hidden, 0, chunk.matrices[INPUTS].stride * sizeof(float))
        memset(chunk.window.scratch, 0, kScratchPerOutput * slots * sizeof(float))
        clear_likelihood(&chunk.window.likelihood)

    cdef int32_t subsample(self, Chunk* chunk, const int32_t* tokens, int64_t count) noexcept nogil:
        """Append the tokens that survive, without branching on it. Return the new count."""
        cdef const uint32_t* keep = &self.keep[N_MARKERS]
        cdef int32_t* words = chunk.words
        cdef int32_t* first = chunk.first
        cdef int32_t n = chunk.count, start = chunk.sentence_start, token
        cdef uint64_t random = chunk.random
        cdef int64_t i
        for i in range(count):
            token = tokens[i]
            start += (n - start) & -<int32_t>(token == SENTENCE_END)
            words[n], first[n] = token, start
            n += (draw(&random) >> 33) < keep[token]
        chunk.count, chunk.random, chunk.sentence_start = n, random, start
        return n

    cdef void locate(self, Chunk* chunk) noexcept nogil:
        """Find each word's input row and the end of its sentence."""
        cdef Matrix inputs = chunk.matrices[INPUTS]
        cdef int32_t i, last = chunk.count - 1
        for i in range(chunk.count - 1, -1, -1):
            chunk.inputs[i], chunk.last[i] = row_of(inputs, chunk.words[i]), last
            last += (i - 1 - last) & -<int32_t>(chunk.first[i] == i)
        memset(chunk.words + chunk.count, 0, 2 * RING * sizeof(int32_t))  # for looking ahead

    cdef void draw_noise(self, Chunk* chunk, int64_t count) noexcept nogil:
        cdef const uint32_t* table = &self.aliases[0, 0]
        cdef uint32_t n_words = self.aliases.shape[0]
        cdef Matrix words = chunk.matrices[WORDS]
        cdef uint64_t random = chunk.random, bits, word, alias, stands
        cdef int64_t i
        for i in range(count):
            bits = draw(&random)
            word = below(bits >> 32, n_words)
            alias = table[2 * word + 1]
            stands = -<uint64_t>(<uint32_t>bits < table[2 * word])
            chunk.noise[i] = row_of(words, alias + ((word - alias) & stands))
        chunk.random = random

    cdef inline void plan(self, Chunk* chunk, int32_t position) noexcept nogil:
        """List the outputs that the word at `position` is scored against."""
        cdef Plan* plan = &chunk.plans[position & (RING - 1)]
        cdef float** rows = plan.rows
        cdef float** cold = rows - 1
        cdef float* signs = plan.signs
        cdef Matrix matrix
        cdef int32_t centre = chunk.words[position], step
        cdef int n = self.negative > 0, n_cold = n, negative = self.negative
        cdef uint64_t use = chunk.n_uses, gap = self.gap
        cdef int64_t i, _
        cdef const int32_t* paths
        cdef float** noise = chunk.noise
        cdef float* own
        cdef float* row
        cold[0] = chunk.inputs[position + min(self.radius, chunk.count - 1 - position)]
        if self.tree:
            matrix, paths = chunk.matrices[NODES], &self.paths[0]
            prefetch(&self.path_starts[chunk.words[position + RING]])
            i = self.path_starts[chunk.words[position + RING // 2]]
            prefetch(paths + i)
            prefetch(paths + i + kLineFloats)
            for i in range(self.path_starts[centre], self.path_starts[centre + 1]):
                step = paths[i]
                rows[n], signs[n] = row_of(matrix, step >> 1), BRANCH_SIGNS[step & 1]
                n += 1
                n_cold += step >= 2 * CACHED_NODES
        if negative:
            own = row_of(chunk.matrices[WORDS], centre)
            rows[0], signs[0] = own, 1
            for i in range(negative // USES + 1):  # the negatives that are about to be first used
                cold -= 1
                cold[0] = noise[use // USES + (USES - 1) * gap + i]
            for _ in range(negative):
                row = noise[use // USES + use % USES * gap]
                rows[n], signs[n] = row, -1
                n, use = n + (row != own), use + 1
            chunk.n_uses = use
        plan.count, plan.cold, plan.n_cold = n, cold, n_cold + (rows - cold)

    cdef void size_steps(self, Chunk* chunk, double alpha) noexcept nogil:
        """Only a high rate, or many negatives from few words, makes these less than a window."""
        cdef double room = STEP_LIMIT / max(alpha, 1e-9)
        cdef double repeats = 1 + self.negative * self.top_share
        chunk.window.max_group = <int>min(max(room / repeats, 1.0), <double>kMaxGroup)
        chunk.step_outputs = self.max_outputs
        if self.negative and repeats > room:
            chunk.step_outputs = <int>max((room - 1) / self.top_share, 2.0)

    cdef inline int64_t step(self, Chunk* chunk, const Tiles* tiles, int32_t i) noexcept nogil:
        """Learn from the window around word `i`, and return the rows that took."""
        cdef Window* window = &chunk.window
        cdef Plan* plan = &chunk.plans[i & (RING - 1)]
        cdef float* centre = chunk.inputs[i]
        cdef int64_t radius = self.radius, low, n_inputs
        cdef int done = 0
        if self.shrink:
            radius = 1 + below(draw(&chunk.random) >> 32, radius)
        low = max(i - radius, chunk.first[i])
        n_inputs = min(i + radius, chunk.last[i]) - low
        if n_inputs == 0:
            return 0
        # The leftmost word stands in the centre's place, which makes the context one run.
        chunk.inputs[i] = chunk.inputs[low]
        window.inputs, window.n_inputs = chunk.inputs + low + 1, n_inputs
        if chunk.frozen != NULL:
            stand_in_for_frozen(chunk, low, i)
        if not self.skipgram:
            # As in word2vec.c and gensim, the mean's error goes whole to each context word.
            window.input_scale = <float>1 / n_inputs if self.cbow_mean else 1
            window.error_scale = 1 if self.cbow_mean else <float>1 / n_inputs
        while done < plan.count:
            window.outputs, window.signs = plan.rows + done, plan.signs + done
            window.n_outputs = min(plan.count - done, chunk.step_outputs)
            done += window.n_outputs
            (tiles.skipgram if self.skipgram else tiles.cbow)(window)
        chunk.inputs[i] = centre
        chunk.n_predictions += n_inputs if self.skipgram else 1
        return n_inputs * plan.count if self.skipgram else n_inputs + plan.count

    cdef int sweep(self, Chunk* chunk, ThreadView view, int32_t begin, int32_t end,
                   double alpha, double end_alpha) except -1 nogil:
        """Step on each of the words `begin..end - 1`, as the rate falls."""
        cdef const Tiles* tiles = active_tiles()
        cdef double slope = (end_alpha - alpha) / max(1, end - begin)
        cdef int64_t work = 0, row_work = 3 * max(chunk.window.dim, 64)
        cdef int32_t i, j
        cdef float* shared
        cdef Plan* plan
        cdef Plan* later
        for i in range(begin - AHEAD, end):
            if i + AHEAD < end:
                self.plan(chunk, i + AHEAD)
                later = &chunk.plans[(i + AHEAD) & (RING - 1)]
                shared = view.shared_row(due_row(chunk, i + AHEAD)) if view.n_floats else NULL
                if shared != NULL:
                    later.cold -= 2
                    later.cold[0], later.cold[1] = shared, due_row(chunk, i + AHEAD) + view.n_floats
                    later.n_cold += 2
                chunk.window.ahead, chunk.window.n_ahead = later.cold, later.n_cold
            if i < begin:
                continue
            chunk.window.alpha = alpha + slope * (i - begin)
            work += self.step(chunk, tiles, i) * row_work
            if work > POLL_WORK:
                work = 0
                collect_loss(chunk)
                with gil:
                    self.poll()
            if view.n_floats:
                plan = &chunk.plans[i & (RING - 1)]
                view.merge(due_row(chunk, i))
                j = (i & (MERGE_INTERVAL - 1)) + MERGE_INTERVAL - 1
                while j < plan.count:
                    view.merge(plan.rows[j])
                    j += MERGE_INTERVAL
        collect_loss(chunk)
        return 0

    def train(self, ThreadView view, const int32_t[::1] tokens, int64_t start, int64_t stop,
              double alpha, double end_alpha, uint64_t stream):
        """Train with `tokens[start:stop]` as centres; the tokens around them are only context.

        Return `(summed loss, predictions, centres that survived, hopeless scores)`.
        """
        cdef Chunk chunk
        cdef int32_t begin, end
        memset(&chunk, 0, sizeof(chunk))
        chunk.matrices, chunk.window.dim = view.matrices, view.dim
        if view.frozen is not None:
            chunk.frozen = &view.frozen[0]
        chunk.random = start_stream(self.seed, stream)
        cdef void* memory = malloc(self.lay_out(&chunk, NULL, tokens.shape[0]))
        if memory == NULL:
            raise MemoryError("no memory is left for a chunk's negatives; lower `negative`")
        try:
            with nogil:
                self.lay_out(&chunk, memory, tokens.shape[0])
                self.clear_scratch(&chunk)
                begin = self.subsample(&chunk, &tokens[0], start)
                end = self.subsample(&chunk, &tokens[0] + start, stop - start)
                self.subsample(&chunk, &tokens[0] + stop, tokens.shape[0] - stop)
                self.locate(&chunk)
                self.size_steps(&chunk, alpha)
                if self.negative:
                    self.draw_noise(&chunk, self.noise_size(end - begin))
                self.sweep(&chunk, view, begin, end, alpha, end_alpha)
        finally:
            free(memory)
        return chunk.loss, chunk.n_predictions, end - begin, chunk.n_hopeless
