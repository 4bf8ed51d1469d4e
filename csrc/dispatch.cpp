// Finds the builds of the tiles that this CPU can run. Compiled for the baseline only.
#include "tiles.h"

#define FASTML_DECLARE_BUILD(isa) \
  namespace isa {                 \
  void add_word2vec(Tiles* t);    \
  void add_scan(Tiles* t);        \
  void add_points(Tiles* t);      \
  void add_centres(Tiles* t);     \
  void add_tree(Tiles* t);        \
  void add_bytes(Tiles* t);       \
  void add_gram_tiles(Tiles* t);  \
  void add_sparse(Tiles* t);      \
  void add_factors(Tiles* t);     \
  void add_similar(Tiles* t);     \
  void add_neural(Tiles* t);      \
  static void fill(Tiles* t) {    \
    add_word2vec(t);              \
    add_scan(t);                  \
    add_points(t);                \
    add_centres(t);               \
    add_tree(t);                  \
    add_bytes(t);                 \
    add_gram_tiles(t);            \
    add_sparse(t);                \
    add_factors(t);               \
    add_similar(t);               \
    add_neural(t);                \
  }                               \
  }

namespace fastml {

#if defined(__x86_64__)
FASTML_DECLARE_BUILD(avx512)
FASTML_DECLARE_BUILD(avx2)
#endif
#if defined(__aarch64__)
FASTML_DECLARE_BUILD(neon)
#else
FASTML_DECLARE_BUILD(baseline)
#endif

const char* find_tiles(int index, Tiles* tiles) {
#if defined(__x86_64__)
  // These builtins also check that the operating system saves the wide registers.
  const bool has_avx2 = __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma");
  const bool has_avx512 = has_avx2 && __builtin_cpu_supports("avx512f") &&
                          __builtin_cpu_supports("avx512dq") &&
                          __builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512vl");
#endif
  const struct {
    const char* name;
    bool runs;
    void (*fill)(Tiles*);
  } builds[] = {
#if defined(__x86_64__)
      {"avx512", has_avx512, avx512::fill},
      {"avx2", has_avx2, avx2::fill},
#endif
#if defined(__aarch64__)
      {"neon", true, neon::fill},
#else
      {"baseline", true, baseline::fill},
#endif
  };
  for (const auto& build : builds) {
    if (build.runs && index-- == 0) {
      build.fill(tiles);
      return build.name;
    }
  }
  return nullptr;
}

}  // namespace fastml
