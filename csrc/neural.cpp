// What a feed-forward network does between its matrix products.
#include "simd.h"
#include "tiles.h"

namespace fastml::FASTML_ISA {
namespace {

// Calls f(place, lanes) for each vector's worth of `count` values.
template <typename F>
FASTML_INLINE void for_vectors(int64_t count, F f) {
  int64_t i = 0;
  for (; i + kLanes <= count; i += kLanes) f(i, Int<kLanes>{});
  if (i < count) f(i, int(count - i));
}

FASTML_INLINE Floats load_some(const float* from, int lanes, float rest = 0) {
  if (lanes == kLanes) return load(from);
  Floats value = splat(rest);
  for (int i = 0; i < lanes; ++i) value[i] = from[i];
  return value;
}

FASTML_INLINE void store_some(float* to, Floats value, int lanes) {
  if (lanes == kLanes) return store(to, value);
  for (int i = 0; i < lanes; ++i) to[i] = value[i];
}

void drop_out(float* values, int64_t count, float drop, uint32_t seed) {
  typedef uint32_t Words __attribute__((vector_size(FASTML_VECTOR_BYTES)));
  const int32_t limit = drop * (1 << 24);
  const float scale = 1 / (1 - drop);
  for_vectors(count, [&](int64_t i, int lanes) FASTML_LAMBDA {
    Words bits = ((Words)lane_numbers(CountTo<kLanes>{}) + uint32_t(i)) * 0x9e3779b9u + seed;
    bits = (bits ^ bits >> 16) * 0x85ebca6bu;
    bits = (bits ^ bits >> 13) * 0xc2b2ae35u;
    const Floats kept = load_some(values + i, lanes) * scale;
    store_some(values + i, select((Ints)(bits >> 8) >= limit, kept, Floats{}), lanes);
  });
}

void activate(float* values, const float* biases, int64_t count, int64_t dim) {
  for (int64_t row = 0; row < count; ++row, values += dim) {
    for_vectors(dim, [&](int64_t i, int lanes) FASTML_LAMBDA {
      const Floats x = load_some(values + i, lanes) + load_some(biases + i, lanes);
      const Floats power = exp(2 * max(splat(-20.f), min(splat(20.f), x)));
      store_some(values + i, (power - 1) / (power + 1), lanes);
    });
  }
}

float exponentiate(float* scores, const float* biases, int64_t count, float* top) {
  constexpr float kLowest = -3e38f, kReach = -40;  // lower powers would make denormal products
  Floats tops = splat(kLowest), sums = {};
  for_vectors(count, [&](int64_t i, int lanes) FASTML_LAMBDA {
    const Floats x = load_some(scores + i, lanes, kLowest) + load_some(biases + i, lanes);
    store_some(scores + i, x, lanes);
    tops = max(x, tops);
  });
  float highest = kLowest;
  for (int i = 0; i < kLanes; ++i) highest = max(tops[i], highest);
  for_vectors(count, [&](int64_t i, int lanes) FASTML_LAMBDA {
    const Floats x = load_some(scores + i, lanes, kLowest) - highest;
    const Floats power = select(x < kReach, Floats{}, exp(max(splat(kReach), x)));
    store_some(scores + i, power, lanes);
    sums += power;
  });
  *top = highest;
  return sum(sums);
}

void step_rows(const Weights* given, const int32_t* listed, int64_t count, const float* gradients,
               const Step* step) {
  const Weights weights = *given;
  const float forgetting = __builtin_logf(step->memory), number = step->number;
  const float unbiasing = 1 / -__builtin_expm1f(number * forgetting);
  for (int64_t i = 0; i < count; ++i, gradients += weights.dim) {
    const int64_t row = listed[i], later = listed[min(i + 2, count - 1)];
    Floats sums = {};
    for_vectors(weights.dim, [&](int64_t j, int lanes) FASTML_LAMBDA {
      __builtin_prefetch(weights.rows + later * weights.dim + j);
      const Floats gradient = load_some(gradients + j, lanes);
      sums += gradient * gradient;
    });
    const float waited = step->number - weights.last_steps[row];
    const Floats shares =
        exp(at_least(waited * Floats{forgetting, -step->rate * step->decay}, -30));
    const float square =
        weights.squares[row] * shares[0] + (1 - step->memory) * sum(sums) / weights.dim;
    weights.squares[row] = square, weights.last_steps[row] = step->number;
    const float pace = step->rate / (__builtin_sqrtf(square * unbiasing) + 1e-8f);
    float* own = weights.rows + row * weights.dim;
    for_vectors(weights.dim, [&](int64_t j, int lanes) FASTML_LAMBDA {
      const Floats kept = shares[1] * load_some(own + j, lanes);
      store_some(own + j, kept - pace * load_some(gradients + j, lanes), lanes);
    });
  }
}

}  // namespace

void add_neural(Tiles* tiles) {
  tiles->drop_out = drop_out;
  tiles->activate = activate;
  tiles->exponentiate = exponentiate;
  tiles->step_rows = step_rows;
}

}  // namespace fastml::FASTML_ISA
