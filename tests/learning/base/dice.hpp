#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

#include "learning/base/random.hpp"

namespace troupe::internal {

/// Random choices for a test, which its seed repeats.
class dice {
 public:
  explicit dice(std::uint64_t seed) : random_(seed, "dice") {}

  std::size_t below(std::size_t limit) { return random_.below(throws_++, limit); }
  std::string one_of(const std::vector<std::string>& texts) { return texts[below(texts.size())]; }

 private:
  random_stream random_;
  std::uint64_t throws_ = 0;
};

}  // namespace troupe::internal
