#include "learning/kernels/vector_unit.hpp"

#include <string>

#include "learning/kernels/elementwise.hpp"

namespace troupe::internal {

vector_unit chosen_vector_unit() {
  static const vector_unit chosen = [] {
    const std::string name = instruction_set();
    if (name == "avx512")
      return vector_unit::avx512;
    if (name == "avx2")
      return vector_unit::avx2;
    return name == "avx" ? vector_unit::avx : vector_unit::other;
  }();
  return chosen;
}

}  // namespace troupe::internal
