from libc.stdint cimport int8_t, int16_t, int32_t, int64_t, uint8_t, uint16_t, uint32_t, uint64_t


cdef extern from "tiles.h" namespace "fastml" nogil:
    enum:
        kLineFloats
        kMaxGroup
        kScratchPerOutput
        kOutputSlack
        kPanel
        kScreenRows
        kExactPanel
        kMaxCentreGroups
        kBlockLeaves
        kSquares
        kSizes
        kLargest
        kMaxCode
        kGramRows
        kProducts
        kCountedProducts
        kDistances
        kMeanDistances
        kCosines
        kWholePearsons
        kPearsons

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
        const int32_t* query_tails
        const int32_t* row_tails
        int64_t count, n_pairs, n_head

    cdef struct Hit:
        int32_t row, query, product

    cdef struct Table:
        const char* data
        int64_t dim, row_bytes, column_bytes
        int kind, size
        double scale
        const double* origin

    cdef struct Narrowing:
        Table table
        double shrink
        const float* float_middle

    cdef struct Narrow:
        const float* rows
        const float* squares
        int64_t dim

    cdef struct AllCentres:
        const float* rows
        int64_t count, dim
        float error

    const float kTiny, kHuge

    cdef struct CentreGroup:
        const float* panels
        int n_panels, index_bits
        float keep
        const char* ahead
        float* every

    cdef struct Bounds:
        const int32_t* labels
        const float* upper
        const float* lower
        const float* drifts
        const float* group_drifts
        int64_t n_groups

    cdef struct Queries:
        const void* panels
        const void* limits
        double sure
        int64_t dim, box_dim
        int norm, is_double

    cdef struct Leaves:
        const double* panels
        const double* weights
        const int32_t* listed
        int64_t count, dim

    cdef struct Codes:
        const uint8_t* codes
        const int32_t* squares
        const float* errors
        const int32_t* panels
        int64_t width

    cdef struct Projection:
        const void* axes
        const void* offsets
        int64_t dim, width, stride
        int is_double

    cdef struct SparseRows:
        const int64_t* starts
        const int32_t* columns
        const double* values

    cdef struct Rating:
        int32_t user, item
        float value

    cdef struct Extra:
        float bias, pace

    cdef struct Descent:
        float* users
        float* items
        Extra* user_extras
        Extra* item_extras
        int64_t stride, dim
        float rate, penalty, bias_rate, bias_penalty

    cdef struct Alternation:
        const float* fixed
        const float* gram
        float* room
        int64_t stride, dim
        int n_steps

    cdef struct Comparison:
        const int64_t* starts
        const int32_t* rows
        const float* values
        int tally
        float min_support, significance, shrinkage, floor, ceiling
        double unit

    cdef struct Weights:
        float* rows
        float* squares
        int32_t* last_steps
        int64_t dim

    cdef struct Step:
        int32_t number
        float rate, decay, memory

    cdef struct Tiles:
        void (*skipgram)(Window*) noexcept nogil
        void (*cbow)(Window*) noexcept nogil
        void (*merge_row)(float*, float*, float*, int, float) noexcept nogil
        void (*cosine_scores)(const Rows*, const float*, int64_t, float*, int64_t) noexcept nogil
        void (*coded_scores)(const CodedRows*, const int16_t*, float, float*) noexcept nogil
        void (*code_directions)(const Rows*, float, int16_t*, int32_t*) noexcept nogil
        void (*tail_lengths)(const int16_t*, int64_t, int64_t, int64_t, int32_t*) noexcept nogil
        int64_t (*screen)(const Screen*, Hit*) noexcept nogil
        int64_t (*first_above)(const float*, int64_t, float) noexcept nogil

        void (*gather)(const Table*, const int64_t*, int64_t, int64_t, double*) noexcept nogil
        void (*summarize)(const double*, int64_t, int64_t, const double*, double*) noexcept nogil
        void (*squares)(const double*, int64_t, int64_t, const double*, int64_t,
                        double*) noexcept nogil
        void (*own_squares)(const double*, int64_t, int64_t, const double*, const int32_t*,
                            double*) noexcept nogil
        void (*add_rows)(const double*, int64_t, int64_t, const double*, double**,
                         double*) noexcept nogil
        void (*potentials)(const double*, int64_t, int64_t, double*, const double*,
                           double*) noexcept nogil

        int64_t (*unsettled)(const Bounds*, int64_t, int64_t, int64_t*) noexcept nogil
        void (*open_groups)(const Bounds*, const int64_t*, int64_t, const float*,
                            uint64_t*) noexcept nogil
        void (*narrow)(const Narrowing*, const int64_t*, int64_t, int64_t, float*) noexcept nogil
        void (*measure)(const float*, int64_t, int64_t, float*, const float*, const int32_t*,
                        float*) noexcept nogil
        void (*to_panel)(const float*, int64_t, float*) noexcept nogil
        void (*label_panels)(const float*, int64_t, const AllCentres*, int32_t*,
                             uint32_t*) noexcept nogil
        void (*nearest_two)(const Narrow*, const int32_t*, int64_t, const CentreGroup*, float*,
                            float*, int32_t*) noexcept nogil

        uint64_t (*near_box)(const Queries*, const void*, uint64_t) noexcept nogil
        uint64_t (*near_leaf)(const Queries*, const void*, uint64_t, uint16_t*,
                              uint16_t*) noexcept nogil
        void (*pull)(const Leaves*, const double*, double, double, double*, double*) noexcept nogil

        void (*sparse_product)(const SparseRows*, int64_t, int64_t, const double*, int64_t,
                               double*) noexcept nogil
        void (*pack_columns)(const void*, int64_t, int64_t, int, void*) noexcept nogil
        void (*add_gram)(const void*, int64_t, int64_t, int, int32_t*, double*) noexcept nogil
        int (*project)(const Projection*, const void*, int64_t, void*) noexcept nogil
        void (*add_parts)(const double*, int64_t, int64_t, const double*, int64_t, int64_t,
                          double*) noexcept nogil
        void (*subtract_parts)(const double*, int64_t, int64_t, const double*, int64_t, int64_t,
                               double*) noexcept nogil

        double (*descend)(const Descent*, const Rating*, int64_t) noexcept nogil
        void (*alternate)(const Alternation*, const int32_t*, const float*, int64_t,
                          float*) noexcept nogil
        float (*dot)(const float*, const float*, int64_t) noexcept nogil

        void (*add_tallies)(const Comparison*, const int32_t*, const float*, int64_t,
                            void*) noexcept nogil
        void (*close_tallies)(const Comparison*, void*, int64_t, float, const float*,
                              float*) noexcept nogil
        int64_t (*keep_best)(const float*, int64_t, int64_t, int32_t*, float*) noexcept nogil

        void (*drop_out)(float*, int64_t, float, uint32_t) noexcept nogil
        void (*activate)(float*, const float*, int64_t, int64_t) noexcept nogil
        float (*exponentiate)(float*, const float*, int64_t, float*) noexcept nogil
        void (*step_rows)(const Weights*, const int32_t*, int64_t, const float*,
                          const Step*) noexcept nogil

        int has_fast_bytes
        void (*code_bytes)(const float*, int64_t, int64_t, int64_t, uint8_t*, int32_t*,
                           float*) noexcept nogil
        void (*byte_scores)(const Codes*, int64_t, const Codes*, int64_t, int32_t*) noexcept nogil
        int64_t (*near_least)(const int32_t*, int64_t, int32_t, float, int32_t*) noexcept nogil
        uint64_t (*near_bytes)(const Codes*, int64_t, uint64_t, int64_t, float) noexcept nogil


cdef const Tiles* active_tiles() noexcept nogil


cdef extern from * nogil:
    void prefetch "__builtin_prefetch"(const void* address)
    int lowest_bit "__builtin_ctzll"(uint64_t bits)
