from libc.stdint cimport int8_t, int16_t, int32_t, int64_t


cdef extern from "tiles.h" namespace "fastml" nogil:
    enum:
        kLineFloats
        kMaxGroup
        kScratchPerOutput
        kOutputSlack
        kPanel
        kScreenRows

    cdef struct Likelihood:
        float mantissa[kLineFloats]
        int32_t exponent[kLineFloats]
        int32_t hopeless[kLineFloats]

    cdef struct Window:
        float** inputs
        float** outputs
        const float* signs
        float** ahead
        int n_inputs, n_outputs, n_ahead, dim, max_group
        float alpha, input_scale, error_scale
        float* hidden
        float* scratch
        Likelihood likelihood

    cdef struct Rows:
        const float* data
        int64_t count, stride, dim

    cdef struct CodedRows:
        const int8_t* codes
        const float* scales
        int64_t count, stride

    cdef struct Screen:
        const int32_t* panel
        const int32_t* floors
        const int32_t* rows
        const int32_t* biases
        int64_t count, n_pairs

    cdef struct Hit:
        int32_t row, query, product

    cdef struct Tiles:
        void (*skipgram)(Window*) noexcept nogil
        void (*cbow)(Window*) noexcept nogil
        void (*merge_row)(float*, float*, float*, int, float) noexcept nogil
        void (*cosine_scores)(const Rows*, const float*, float*) noexcept nogil
        void (*coded_scores)(const CodedRows*, const int16_t*, float, float*) noexcept nogil
        void (*code_directions)(const Rows*, float, int16_t*, int32_t*) noexcept nogil
        int64_t (*screen)(const Screen*, Hit*) noexcept nogil
        int64_t (*first_above)(const float*, int64_t, float) noexcept nogil


cdef const Tiles* active_tiles() noexcept nogil


cdef extern from * nogil:
    void prefetch "__builtin_prefetch"(const void* address)
