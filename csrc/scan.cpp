// Scores of one query against many rows.
#include "simd.h"
#include "tiles.h"

namespace fastml::FASTML_ISA {
namespace {

// The norms come from the same pass as the products. The pass waits on memory either way, and
// there is then no stored norm to go stale.
void cosine_scores(const Rows* rows, const float* query, float* scores) {
  const int64_t dim = rows->dim, whole = dim / kLanes * kLanes;
  for (int64_t first = 0; first < rows->count; first += kLanes) {
    const int count = rows->count - first < kLanes ? rows->count - first : kLanes;
    float products[kLanes * kLanes] = {}, squares[kLanes * kLanes] = {};
    for (int i = 0; i < count; ++i) {
      const float* row = rows->data + (first + i) * rows->stride;
      Floats product = {}, square = {};
      for (int64_t column = 0; column < whole; column += kLanes) {
        const Floats x = load(row + column);
        product += x * load(query + column);
        square += x * x;
      }
      float tail_product = 0, tail_square = 0;
      for (int64_t column = whole; column < dim; ++column) {
        tail_product += row[column] * query[column];
        tail_square += row[column] * row[column];
      }
      store(products + i * kLanes, product + Floats{tail_product});
      store(squares + i * kLanes, square + Floats{tail_square});
    }
    const Floats product = sum_each(products), square = sum_each(squares);
    for (int i = 0; i < count; ++i) {
      scores[first + i] = square[i] > 0 ? product[i] / __builtin_sqrtf(square[i]) : 0;
    }
  }
}

}  // namespace

void add_scan(Tiles* tiles) { tiles->cosine_scores = cosine_scores; }

}  // namespace fastml::FASTML_ISA
