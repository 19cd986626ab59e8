#include "learning/data/scan/row_choice.hpp"

#include <xxhash.h>

#include <bit>
#include <span>
#include <utility>

namespace troupe::internal {
namespace {

class chosen_part final : public subset_view {
 public:
  chosen_part(std::shared_ptr<const dataset> all_rows, std::vector<std::uint64_t> bits,
              data_part set, std::uint64_t identity)
      : subset_view(std::move(all_rows), set, identity), bits_(std::move(bits)) {
    count_rows();
  }

 private:
  /// The word that holds `row`, without the rows before it.
  std::uint64_t word_from(std::uint64_t row) const {
    return bits_[row / 64] >> row % 64 << row % 64;
  }

  std::uint64_t count_between(std::uint64_t first, std::uint64_t end) const override {
    std::uint64_t count = std::popcount(word_from(first));
    for (std::uint64_t word = first / 64 + 1; word <= end / 64; ++word)
      count += std::popcount(bits_[word]);
    return count - std::popcount(word_from(end));
  }

  std::uint64_t find(block_start start, std::uint64_t /*end*/,
                     std::uint32_t earlier) const override {
    std::uint64_t word = start.row / 64;
    std::uint64_t bits = word_from(start.row);
    int left = static_cast<int>(earlier);
    for (int count = std::popcount(bits); count <= left; count = std::popcount(bits)) {
      left -= count;
      bits = bits_[++word];
    }
    for (; left > 0; --left)
      bits &= bits - 1;
    return word * 64 + std::countr_zero(bits);
  }

  std::vector<std::uint64_t> bits_;
};

}  // namespace

std::shared_ptr<const subset_view> row_choice::view(std::shared_ptr<const dataset> whole,
                                                    data_part part) {
  const std::uint64_t fingerprint =
      XXH3_64bits_withSeed(bits_.data(), std::span{bits_}.size_bytes(), whole->fingerprint());
  return std::make_shared<chosen_part>(std::move(whole), std::move(bits_), part, fingerprint);
}

}  // namespace troupe::internal
