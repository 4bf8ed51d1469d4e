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
  int64_t count, n_pairs;
};

struct Hit {
  int32_t row, query, product;
};

struct Tiles {
  void (*skipgram)(Window* window);
  void (*cbow)(Window* window);
  // Sets all three rows, laid out as in Window, to base + mine + theirs - damping * overlap.
  // mine = local - base, theirs = shared - base, and overlap is the part of theirs that mine
  // repeats: the projection of mine on theirs, held between 0 and theirs.
  void (*merge_row)(float* shared, float* local, float* base, int dim, float damping);
  // scores[i] = rows[i] . query / |rows[i]|, or 0 for a row of zeros.
  void (*cosine_scores)(const Rows* rows, const float* query, float* scores);
  // bounds[i] = scales[i] * (codes[i] . query + margin). The product must fit 32 bits.
  void (*coded_scores)(const CodedRows* rows, const int16_t* query, float margin, float* bounds);
  // Sets each row of `codes` to the row at `length`, rounded, and its bias to 0. A row whose length
  // float32 cannot be trusted with gets zeros and the greatest bias.
  void (*code_directions)(const Rows* rows, float length, int16_t* codes, int32_t* biases);
  // Lists the products that are above their query's floor, by row, and returns how many.
  int64_t (*screen)(const Screen* screen, Hit* hits);
  // The first place where a score is above `floor`, or `count`.
  int64_t (*first_above)(const float* scores, int64_t count, float floor);
};

// The name of the index-th instruction set that this build and this CPU share, best first, or
// null past the last. Fills `tiles` with its entry points.
const char* find_tiles(int index, Tiles* tiles);

}  // namespace fastml
