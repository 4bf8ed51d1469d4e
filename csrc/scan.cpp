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

// Compilers turn this plain loop into each machine's integer multiply-and-add instructions, which
// vector extensions cannot name. The sums are exact, so their order does not matter.
void coded_scores(const CodedRows* rows, const int16_t* query, float margin, float* bounds) {
  constexpr int kRows = 4;
  const int64_t stride = rows->stride, count = rows->count;
  for (int64_t first = 0; first < count; first += kRows) {
    const int8_t* row[kRows];
    int32_t sums[kRows] = {};
    unroll<kRows>([&](auto i) FASTML_LAMBDA {
      row[i] = rows->codes + (first + i < count ? first + i : first) * stride;
    });
    for (int64_t ahead = 0; ahead < kRows * stride; ahead += 4 * kLineFloats) {
      __builtin_prefetch(row[0] + 2 * kRows * stride + ahead);
    }
    for (int64_t column = 0; column < stride; ++column) {
      unroll<kRows>([&](auto i)
                        FASTML_LAMBDA { sums[i] += int16_t{row[i][column]} * query[column]; });
    }
    for (int i = 0; i < kRows && first + i < count; ++i) {
      bounds[first + i] = rows->scales[first + i] * (sums[i] + margin);
    }
  }
}

int64_t first_above(const float* scores, int64_t count, float floor) {
  constexpr int kVectors = 8;
  int64_t i = 0;
  for (; i + kVectors * kLanes <= count; i += kVectors * kLanes) {
    Ints above = {};
    unroll<kVectors>([&](auto k) FASTML_LAMBDA { above |= load(scores + i + k * kLanes) > floor; });
    if (any(above)) break;
  }
  while (i < count && !(scores[i] > floor)) ++i;
  return i;
}

}  // namespace

void add_scan(Tiles* tiles) {
  tiles->cosine_scores = cosine_scores;
  tiles->coded_scores = coded_scores;
  tiles->first_above = first_above;
}

}  // namespace fastml::FASTML_ISA
