// Steps on the factors of users and items.
#include "simd.h"
#include "tiles.h"

namespace fastml::FASTML_ISA {
namespace {

// Rows that are multiplied together, so that their sums are reduced in one go.
constexpr int kBatch = 8;
constexpr int kSums = kBatch > kLanes ? kBatch : kLanes;

FASTML_INLINE void fetch_row(const float* row, int64_t dim) {
  for (int64_t column = 0; column < dim; column += kLineFloats) __builtin_prefetch(row + column);
}

// out[i] = left(i) . right(i)
template <typename Left, typename Right>
FASTML_INLINE void dot_each(Left left, Right right, int64_t dim, float* out) {
  Floats sums[kBatch] = {};
  for (int64_t column = 0; column < dim; column += kLanes) {
    unroll<kBatch>(
        [&](auto i) FASTML_LAMBDA { sums[i] += load(left(i) + column) * load(right(i) + column); });
  }
  float vectors[kSums * kLanes];
  unroll<kSums>([&](auto i) FASTML_LAMBDA { store(vectors + i * kLanes, sums[i % kBatch]); });
  unroll<kSums / kLanes>([&](auto i) FASTML_LAMBDA {
    store(out + i * kLanes, sum_each(vectors + i * kLanes * kLanes));
  });
}

// The ratings are cut into kBatch stretches that advance together. Those of a batch then seldom
// share a row, so none waits for another's step, and a user's row stays in the cache.
double descend(const Descent* given, const Rating* ratings, int64_t count) {
  const Descent job = *given;
  const int64_t length = (count + kBatch - 1) / kBatch;
  double loss = 0;
  for (int64_t step = 0; step < length; ++step) {
    float *users[kBatch], *items[kBatch], products[kSums], squares = 0;
    unroll<kBatch>([&](auto i) FASTML_LAMBDA {
      const Rating& rating = ratings[min(step + i * length, count - 1)];
      users[i] = job.users + rating.user * job.stride;
      items[i] = job.items + rating.item * job.stride;
    });
    dot_each([&](int i) { return users[i]; }, [&](int i) { return items[i]; }, job.dim, products);
    for (int64_t i = 0, place = step; i < kBatch && place < count; ++i, place += length) {
      const Rating rating = ratings[place], next = ratings[min(place + 1, count - 1)];
      Extra &user = job.user_extras[rating.user], &item = job.item_extras[rating.item];
      const float error = rating.value - products[i] - user.bias - item.bias;
      squares += error * error;
      user.bias += job.bias_rate * user.pace * (error - job.bias_penalty * user.bias);
      item.bias += job.bias_rate * item.pace * (error - job.bias_penalty * item.bias);
      const float user_rate = job.rate * user.pace, item_rate = job.rate * item.pace;
      const float user_keeps = 1 - user_rate * job.penalty, user_gains = user_rate * error;
      const float item_keeps = 1 - item_rate * job.penalty, item_gains = item_rate * error;
      float *p = users[i], *q = items[i];
      const float* next_p = job.users + next.user * job.stride;
      const float* next_q = job.items + next.item * job.stride;
      for (int64_t line = 0; line < job.dim; line += kLineFloats) {
        __builtin_prefetch(next_p + line);
        __builtin_prefetch(next_q + line);
        unroll<kLineFloats / kLanes>([&](auto v) FASTML_LAMBDA {
          const int64_t column = line + v * kLanes;
          const Floats a = load(p + column), b = load(q + column);
          store(p + column, a * user_keeps + b * user_gains);
          store(q + column, b * item_keeps + a * item_gains);
        });
      }
    }
    loss += squares;
  }
  return loss;
}

float dot(const float* a, const float* b, int64_t dim) {
  Floats sums = {};
  for (int64_t column = 0; column < dim; column += kLanes) {
    sums += load(a + column) * load(b + column);
  }
  return sum(sums);
}

// out += the sum of shares[i] * rows[i]
FASTML_INLINE void add_each(const float* const* rows, const float* shares, int64_t dim,
                            float* out) {
  Floats share[kBatch];
  unroll<kBatch>([&](auto i) FASTML_LAMBDA { share[i] = splat(shares[i]); });
  for (int64_t column = 0; column < dim; column += kLanes) {
    Floats sums[2] = {load(out + column), {}};
    unroll<kBatch>([&](auto i) FASTML_LAMBDA { sums[i % 2] += share[i] * load(rows[i] + column); });
    store(out + column, sums[0] + sums[1]);
  }
}

// out = the system's matrix times v, less its right side if that is wanted.
void apply(const Alternation& side, const int32_t* listed, const float* weights, int64_t count,
           const float* v, bool less_right, float* out) {
  // Rows of a short list are still in the cache on later passes.
  const bool fetches = less_right || count * side.stride > (1 << 16);
  const float* rows[kBatch];
  for (int64_t column = 0; column < side.dim; column += kLanes) store(out + column, Floats{});
  for (int64_t first = 0; first < side.dim; first += kBatch) {
    unroll<kBatch>([&](auto i) FASTML_LAMBDA { rows[i] = side.gram + (first + i) * side.stride; });
    add_each(rows, v + first, side.dim, out);
  }
  for (int64_t first = 0; first < count; first += kBatch) {
    float shares[kSums], own[kSums] = {};
    const int64_t n = min<int64_t>(kBatch, count - first);
    if (n == kBatch) {
      __builtin_memcpy(own, weights + first, kBatch * sizeof(float));
    } else {
      unroll<kBatch>([&](auto i) FASTML_LAMBDA { own[i] = i < n ? weights[first + i] : 0; });
    }
    unroll<kBatch>([&](auto i) FASTML_LAMBDA {
      rows[i] = side.fixed + listed[first + min<int64_t>(i, n - 1)] * side.stride;
    });
    for (int64_t i = first + 2 * kBatch; fetches && i < min(first + 3 * kBatch, count); ++i) {
      fetch_row(side.fixed + listed[i] * side.stride, side.dim);
    }
    dot_each([&](int i) { return rows[i]; }, [&](int) { return v; }, side.dim, shares);
    for (int i = 0; i < kSums; i += kLanes) {
      const Floats w = load(own + i), right = select(w > 0, w + 1, Floats{});
      store(shares + i, max(w, -w) * load(shares + i) - right * float(less_right));
    }
    add_each(rows, shares, side.dim, out);
  }
}

// Conjugate gradients (Takács, Pilászy and Tikk, 2011).
void alternate_row(const Alternation* given, const int32_t* listed, const float* weights,
                   int64_t count, float* x) {
  const Alternation side = *given;
  float *slope = side.room, *way = slope + side.stride, *image = way + side.stride;
  const auto set = [&](float* out, float a, const float* u, float b, const float* v) {
    for (int64_t i = 0; i < side.dim; i += kLanes)
      store(out + i, a * load(u + i) + b * load(v + i));
  };
  apply(side, listed, weights, count, x, true, slope);
  set(way, -1, slope, 0, slope);
  float square = dot(slope, slope, side.dim);
  for (int step = 0; step < side.n_steps && square > kTiny; ++step) {
    apply(side, listed, weights, count, way, false, image);
    const float curve = dot(way, image, side.dim), before = square;
    if (!(curve > kTiny)) break;
    set(x, 1, x, square / curve, way);
    set(slope, 1, slope, square / curve, image);
    square = dot(slope, slope, side.dim);
    set(way, -1, slope, square / before, way);
  }
}

}  // namespace

void add_factors(Tiles* tiles) {
  tiles->descend = descend;
  tiles->alternate = alternate_row;
  tiles->dot = dot;
}

}  // namespace fastml::FASTML_ISA
