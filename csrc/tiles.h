// What Cython sees of the vector tiles: their arguments, and one table of entry points.
#pragma once

#include <stdint.h>

namespace fastml {

// Floats in a cache line, which is also the widest vector.
constexpr int kLineFloats = 16;
// Skip-gram steps on at most this many context words at once: more do not fit 16 registers.
constexpr int kMaxGroup = 6;
// Floats of Window::scratch needed for each output row, and rows of slack to add to their count.
constexpr int kScratchPerOutput = kMaxGroup * (kLineFloats + 2);
constexpr int kOutputSlack = 16;

// A running product of probabilities in each lane, kept as mantissa * 2^exponent, so that a
// window adds to the loss without taking a logarithm. Start at mantissa 1 and exponent 0.
struct Likelihood {
  float mantissa[kLineFloats];
  int32_t exponent[kLineFloats];
  int32_t hopeless[kLineFloats];  // counts scores that are NaN, or too wrong to get a gradient
};

// One word2vec gradient step. Every row, `hidden` and `scratch` start on a cache line, and a row
// holds zeros from `dim` to the end of its last line.
struct Window {
  float* const* inputs;   // the context words' rows
  float* const* outputs;  // the rows to score; kOutputSlack readable rows follow the last
  const float* signs;     // +1 where an output's score should rise, -1 where it should fall
  float* const* ahead;    // rows to prefetch meanwhile; one readable pointer follows the last
  int n_inputs, n_outputs, n_ahead, dim;
  int max_group;  // skip-gram: inputs in one step, 1 to kMaxGroup
  float alpha;
  float input_scale;  // CBOW: hidden = input_scale * the sum of the inputs
  float error_scale;  // CBOW: each input gains error_scale * the gradient of hidden
  float* hidden;      // room for one row
  float* scratch;     // room for kScratchPerOutput * (n_outputs + kOutputSlack) floats
  Likelihood likelihood;
};

// Rows of any alignment, `stride` floats apart.
struct Rows {
  const float* data;
  int64_t count, stride, dim;
};

// Rows of one byte a value, `stride` bytes apart and zero from their end to there.
struct CodedRows {
  const int8_t* codes;
  const float* scales;
  int64_t count, stride;
};

// Queries that one screen takes, side by side.
constexpr int kPanel = 16;
// A screen reads this many rows at a time, so that many more must be readable after the last.
constexpr int kScreenRows = 12;

// Products of 16-bit rows and queries, whose values go two to an int32. Sums must fit 32 bits.
struct Screen {
  const int32_t* panel;   // [n_pairs][kPanel]
  const int32_t* floors;  // [kPanel]
  const int32_t* rows;    // [count][n_pairs]
  const int32_t* biases;  // [count], added to each row's products
  // The lengths of the values after the first n_head pairs, which bound what those can add.
  const int32_t *query_tails, *row_tails;
  int64_t count, n_pairs, n_head;
};

struct Hit {
  int32_t row, query, product;
};

// A user's matrix. A value v stands for v * scale - origin[its column].
struct Table {
  const char* data;
  int64_t dim, row_bytes, column_bytes;
  int kind, size;  // NumPy's: 'f', 'i' or 'u', and a value's bytes
  double scale;
  const double* origin;
};

// Points that lie side by side in a float64 panel, [dim][kExactPanel].
constexpr int kExactPanel = 8;

// How points become float32 for a first look at which centre is nearest: (value - middle) * shrink.
// With `float_middle`, the table is of floats, and that is its origin exactly.
struct Narrowing {
  Table table;  // whose origin includes the middle
  double shrink;
  const float* float_middle;
};

struct Narrow {
  const float* rows;     // [count][dim]
  const float* squares;  // each row's squared length
  int64_t dim;
};

// Every centre as [dim + 1]: -2 times its values, then (1 - error) times its squared length.
struct AllCentres {
  const float* rows;
  int64_t count, dim;
  float error;
};
// Squares beyond these underflow or overflow in float32.
constexpr float kTiny = 1e-30f, kHuge = 1e36f;

// A group of centres in panels of [dim + 1][kPanel]: -2 times their values, then a constant.
struct CentreGroup {
  const float* panels;
  int n_panels, index_bits;
  float keep;         // a point's squared length counts this much
  const char* ahead;  // if not null, four bytes from here are fetched for each value of a point
  float* every;       // if not null, gets [point][kPanel] square roots for a group of one panel
};

// What is known of each point's distances. Bounds are stored net of the drift so far.
struct Bounds {
  const int32_t* labels;
  const float* upper;         // + drifts[label]: at least the distance to its centre
  const float* lower;         // [n_groups], - group_drifts: at most the distance to any other
  const float* drifts;        // how far each centre has come
  const float* group_drifts;  // [kMaxCentreGroups], and -infinity past n_groups
  int64_t n_groups;
};
constexpr int kMaxCentreGroups = 64;

// A tree's leaf is a panel, [dim][kPanel], of floats or of doubles.
enum Norm { kSquares, kSizes, kLargest };
constexpr int kBlockLeaves = 4;

// The queries of kBlockLeaves leaves. Distances are sums of squares, of sizes, or the largest size.
struct Queries {
  const void* panels;
  const void* limits;  // for each query, in the panels' type
  double sure;         // a distance that needs no second look
  int64_t dim, box_dim;
  int norm, is_double;
};

// Leaves of doubles, and the weights of their points.
struct Leaves {
  const double* panels;
  const double* weights;
  const int32_t* listed;
  int64_t count, dim;
};

// Points rounded to whole numbers within kMaxCode, in `width` bytes: a multiple of eight.
constexpr int kMaxCode = 63;
struct Codes {
  const uint8_t* codes;    // [count][width], each raised by kMaxCode
  const int32_t* squares;  // each code's squared length
  const float* errors;     // how far rounding has moved each point, at most
  // [width / 4 + 1][kPanel] each: the codes as they are, then square + 2 * kMaxCode * their sum.
  const int32_t* panels;
  int64_t width;
};

// Rows in a panel of one cache line's columns. So many squares of 2047 fit 31 bits.
constexpr int kGramRows = 256;

// out = rows * axes + offsets. The last two are `stride` wide: zeros fill them to a whole line.
struct Projection {
  const void *axes, *offsets;
  int64_t dim, width, stride;
  int is_double;
};

// A CSR matrix.
struct SparseRows {
  const int64_t* starts;
  const int32_t* columns;
  const double* values;
};

// Factors are rows of `dim` floats, `stride` apart, that are zero to the end of their last line.
struct Rating {
  int32_t user, item;
  float value;
};
struct Extra {
  float bias, pace;  // a row's step is the rate times its pace
};
struct Descent {
  float *users, *items;
  Extra *user_extras, *item_extras;
  int64_t stride, dim;
  float rate, penalty;
  float bias_rate, bias_penalty;
};

// One side of alternating least squares. The rows of `gram` are filled up to a line's count.
struct Alternation {
  const float* fixed;  // the other side's factors
  const float* gram;   // their Gram matrix, with the penalty on its diagonal
  float* room;         // three rows
  int64_t stride, dim;
  int n_steps;
};

// What is summed for two rows, over the columns where they have the values a and b.
enum Tally {
  kProducts,         // ab, in one float
  kCountedProducts,  // 1 and ab, in two floats
  kDistances,        // 1 and (a - b)^2, in two doubles
  kMeanDistances,    // likewise
  kCosines,          // 1, ab, aa and bb, in four floats
  kWholePearsons,    // those, a and b, in eight floats, which must be exact
  kPearsons,         // likewise in eight doubles
};
struct Comparison {
  // For each column, the rows that have a value there.
  const int64_t* starts;
  const int32_t* rows;
  const float* values;
  int tally;
  float min_support, significance, shrinkage;
  float floor, ceiling;  // before weighting, a similarity below the floor becomes 0
  double unit;           // of the values, in a distance
};

// Rows of weights, each with a running mean of its gradient's squares.
struct Weights {
  float* rows;
  float* squares;
  int32_t* last_steps;  // when each row was last moved: it is brought up to date when it next is
  int64_t dim;
};
struct Step {
  int32_t number;  // from 1
  float rate, decay, memory;
};

struct Tiles {
  void (*skipgram)(Window* window);
  void (*cbow)(Window* window);
  // Sets all three rows, laid out as in Window, to base + mine + theirs - damping * overlap.
  // mine = local - base, theirs = shared - base, and overlap is the part of theirs that mine
  // repeats: the projection of mine on theirs, held between 0 and theirs.
  void (*merge_row)(float* shared, float* local, float* base, int dim, float damping);
  // scores[q * step + i] = rows[i] . queries[q] / |rows[i]|, or 0 for a row of zeros.
  void (*cosine_scores)(const Rows* rows, const float* queries, int64_t n_queries, float* scores,
                        int64_t step);
  // bounds[i] = scales[i] * (codes[i] . query + margin), to float32's rounding. The product must
  // fit 32 bits. A row is whole lines, and the query has its even values and then its odd ones.
  void (*coded_scores)(const CodedRows* rows, const int16_t* query, float margin, float* bounds);
  // Sets each row of `codes` to the row at `length`, rounded, and its bias to 0. A row whose length
  // float32 cannot be trusted with gets zeros and the greatest bias.
  void (*code_directions)(const Rows* rows, float length, int16_t* codes, int32_t* biases);
  // For each row of pairs, its length after the first n_head of them, rounded up.
  void (*tail_lengths)(const int16_t* codes, int64_t count, int64_t n_pairs, int64_t n_head,
                       int32_t* lengths);
  // Lists the products that are above their query's floor, by row, and returns how many.
  int64_t (*screen)(const Screen* screen, Hit* hits);
  // The first place where a score is above `floor`, or `count`.
  int64_t (*first_above)(const float* scores, int64_t count, float floor);

  // Writes `count` rows: those that `listed` names, or if it is null those from `first`.
  void (*gather)(const Table* table, const int64_t* listed, int64_t first, int64_t count,
                 double* out);
  // Updates each column's least value, greatest value, and sums of (value - shift) and its square.
  void (*summarize)(const double* rows, int64_t count, int64_t dim, const double* shift,
                    double* facts);
  // out[row][point] = the squared distance to each point of the panels.
  void (*squares)(const double* rows, int64_t count, int64_t dim, const double* panels,
                  int64_t n_panels, double* out);
  // out[i] = |rows[i] - centres[labels[i]]|^2
  void (*own_squares)(const double* rows, int64_t count, int64_t dim, const double* centres,
                      const int32_t* labels, double* out);
  // sums[i] += weights[i] * rows[i], and sizes[i] = the sum of the row's absolute values.
  void (*add_rows)(const double* rows, int64_t count, int64_t dim, const double* weights,
                   double* const* sums, double* sizes);
  // Lowers closest[i] to squares[i][0]; then totals = sum of weights[i] * min(squares[i], that).
  void (*potentials)(const double* squares, int64_t count, int64_t width, double* closest,
                     const double* weights, double* totals);

  // Lists the points whose bounds leave their centre in doubt, and returns how many.
  int64_t (*unsettled)(const Bounds* bounds, int64_t first, int64_t count, int64_t* listed);
  // For each listed point, a bit for each group that may hold a centre within its reach.
  void (*open_groups)(const Bounds* bounds, const int64_t* listed, int64_t count,
                      const float* reaches, uint64_t* groups);
  // As `gather`, to float32.
  void (*narrow)(const Narrowing* how, const int64_t* listed, int64_t first, int64_t count,
                 float* out);
  // Each row's squared length and, with labels, its squared distance to that centre.
  void (*measure)(const float* rows, int64_t count, int64_t dim, float* squares,
                  const float* centres, const int32_t* labels, float* own);
  // Lays kPanel rows side by side, as [dim + 1][kPanel], with their squared lengths last.
  void (*to_panel)(const float* rows, int64_t dim, float* panel);
  // Labels the points of such panels where float32 leaves no doubt. A panel's mark has a bit for
  // each label that changed and, kPanel bits higher, for each point in doubt.
  void (*label_panels)(const float* panels, int64_t count, const AllCentres* centres,
                       int32_t* labels, uint32_t* marks);
  // For each listed point: the least two of sqrt(keep * square + row . centre + constant), rounded
  // down, and the place of the least. The outputs need room for kLineFloats more.
  void (*nearest_two)(const Narrow* points, const int32_t* listed, int64_t count,
                      const CentreGroup* group, float* firsts, float* seconds, int32_t* places);

  // Of the active queries, those within their limits of a box: [box_dim] lows, then highs.
  uint64_t (*near_box)(const Queries* queries, const void* box, uint64_t active);
  // Those within their limits of a leaf's point. Each gets a bit for each such point in `maybe`,
  // and for each that is surely near in `sure`.
  uint64_t (*near_leaf)(const Queries* queries, const void* leaf, uint64_t active, uint16_t* maybe,
                        uint16_t* sure);
  // Adds w * point to totals[0..dim), and w to totals[dim], where the squared distance is at most
  // `limit`. w = weight * exp(decay * that). `room` holds (dim + 1) * kExactPanel doubles.
  void (*pull)(const Leaves* leaves, const double* query, double limit, double decay, double* room,
               double* totals);

  // Sets some rows of out = rows * dense. `out` is `width` wide, and `dense` is filled up from
  // there to a multiple of kExactPanel.
  void (*sparse_product)(const SparseRows* rows, int64_t start, int64_t stop, const double* dense,
                         int64_t width, double* out);

  // Copies rows, after which a line must be readable, into such panels of floats or doubles.
  void (*pack_columns)(const void* rows, int64_t count, int64_t dim, int is_double, void* panels);
  // Adds to out[b][a][i][j], for panels a <= b, the products of a's column i and b's column j; and
  // after those, each column's sum. `room` is half the panels' size.
  void (*add_gram)(const void* panels, int64_t n_panels, int64_t count, int is_double,
                   int32_t* room, double* out);
  // Sets `count` rows of `out`, and tells whether their first values are finite.
  int (*project)(const Projection* how, const void* rows, int64_t count, void* out);
  // parts += basis' * block, and block -= basis * parts. `width` is a multiple of kExactPanel.
  void (*add_parts)(const double* basis, int64_t stride, int64_t n_columns, const double* block,
                    int64_t width, int64_t count, double* parts);
  void (*subtract_parts)(const double* basis, int64_t stride, int64_t n_columns,
                         const double* parts, int64_t width, int64_t count, double* block);

  // Takes a gradient step for each rating, and returns the sum of the squared errors.
  double (*descend)(const Descent* descent, const Rating* ratings, int64_t count);
  // Moves x towards the solution of (gram + sum |w| y y') x = sum over w > 0 of (1 + w) y, where y
  // is a listed row and w its weight.
  void (*alternate)(const Alternation* side, const int32_t* listed, const float* weights,
                    int64_t count, float* x);
  float (*dot)(const float* a, const float* b, int64_t dim);

  // Adds to each row's tally with the query that has these values.
  void (*add_tallies)(const Comparison* how, const int32_t* columns, const float* values,
                      int64_t count, void* tallies);
  // Makes similarities of tallies, and clears those. Products are multiplied by scale * scales[i].
  // Every array is taken up to a multiple of kLineFloats.
  void (*close_tallies)(const Comparison* how, void* tallies, int64_t count, float scale,
                        const float* scales, float* similarities);
  // Lists in order the places of the k highest scores above 0, the first of equals, and returns
  // how many. Zeros follow the scores up to a multiple of kLineFloats. `places` and `room` are a
  // line longer.
  int64_t (*keep_best)(const float* scores, int64_t count, int64_t k, int32_t* places, float* room);

  // Sets a share `drop` of the values to 0, as `seed` and their places say, and scales the rest up.
  void (*drop_out)(float* values, int64_t count, float drop, uint32_t seed);
  // values = tanh(values + biases), for each of `count` rows.
  void (*activate)(float* values, const float* biases, int64_t count, int64_t dim);
  // Adds biases to a row of scores and sets it to exp(that - top), where top is the highest and is
  // also an output. Returns the sum.
  float (*exponentiate)(float* scores, const float* biases, int64_t count, float* top);
  // RMSprop with weight decay, on the listed rows.
  void (*step_rows)(const Weights* weights, const int32_t* listed, int64_t count,
                    const float* gradients, const Step* step);

  int has_fast_bytes;  // without, the tiles that follow are slower than float32
  void (*code_bytes)(const float* rows, int64_t count, int64_t dim, int64_t width, uint8_t* codes,
                     int32_t* squares, float* errors);
  // out[row][point] = the squared distance to each point of the panels, less the row's square.
  void (*byte_scores)(const Codes* rows, int64_t count, const Codes* panels, int64_t n_panels,
                      int32_t* out);
  // Of one row's scores, lists those whose distance is within `margin` of the least.
  int64_t (*near_least)(const int32_t* scores, int64_t count, int32_t square, float margin,
                        int32_t* places);
  // Of the active points from `first`, those within `reach` and their errors of a code in a panel.
  uint64_t (*near_bytes)(const Codes* points, int64_t first, uint64_t active, int64_t panel,
                         float reach);
};

// The name of the index-th instruction set that this build and this CPU share, best first, or
// null past the last. Fills `tiles` with its entry points.
const char* find_tiles(int index, Tiles* tiles);

}  // namespace fastml
