#include "learning/data/row_split.hpp"

#include <xxhash.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <memory>
#include <utility>

namespace troupe::internal {
namespace {

namespace split_keys {
constexpr number_option validation{"validation", "The share to validate on.", {0, 1}, 0.0};
constexpr number_option test{"test", "The share to test on.", {0, 1}, 0.0};
constexpr boolean_option check{
    "check", "Whether to refuse a split that moves an earlier run's rows to the other side.", true};
constexpr integer_option by_index{"", "", {.least = 0}};
constexpr either_option by{
    split_by_key,
    "A column of numbers or times. The last rows by it are the test set, and those before them the "
    "validation set.",
    {any_text, by_index},
    optional_key};
}  // namespace split_keys

constexpr std::uint32_t group_rows = 64;
constexpr unsigned share_bits = 32;

/// Rounds up, so that 0.1 of 640 rows is 64 and not 63.
std::uint64_t to_fixed_point(double share) {
  return static_cast<std::uint64_t>(std::ceil(std::ldexp(share, share_bits)));
}

/// Rounds down. Multiplying in two halves cannot overflow.
std::uint64_t share_of(std::uint64_t rows, std::uint64_t share) {
  return (rows >> share_bits) * share + ((rows & 0xFFFF'FFFFU) * share >> share_bits);
}

double read_share(section& data, section& shares, const number_option& set) {
  const double share = set.read(shares);
  if (share > 0 && data.has(set)) {
    throw shares.refuse(set, fmt::format("{} names files for this set already; remove one of them",
                                         data.path_of(set)));
  }
  return share;
}

class seeded_part final : public subset_view {
 public:
  seeded_part(std::shared_ptr<const dataset> all_rows, const row_split& split, data_part set,
              std::uint64_t identity)
      : subset_view(std::move(all_rows), set, identity), split_(split) {
    count_rows();
  }

 private:
  std::uint64_t count_between(std::uint64_t first, std::uint64_t end) const override {
    return split_.count_before(part(), end) - split_.count_before(part(), first);
  }

  std::uint64_t find(block_start start, std::uint64_t end, std::uint32_t earlier) const override {
    return split_.find(part(), start.rank + earlier, start.row, end);
  }

  row_split split_;
};

}  // namespace

constinit const object_option split_option{
    "split",
    "Shares of the training rows, for sets that have no files. They must add up to less than 1.",
    {split_keys::validation, split_keys::test, split_keys::by, split_keys::check},
    optional_key};

/// A seeded permutation gives each row of a group a place, and each set owns a run of places.
struct row_split::group {
  std::uint64_t key = 0;
  std::uint32_t first_place = 0;
  std::uint32_t places = 0;

  /// Multiplying by an odd number, adding, and folding high bits into low ones are all one-to-one.
  bool holds(std::uint32_t offset) const {
    const auto byte = [&](unsigned index) { return static_cast<std::uint32_t>(key >> 8 * index); };
    std::uint32_t place = (offset * (byte(0) | 1U) + byte(1)) % group_rows;
    place = ((place ^ (place >> 3U)) * (byte(2) | 1U) + byte(3)) % group_rows;
    place = ((place ^ (place >> 3U)) * (byte(4) | 1U) + byte(5)) % group_rows;
    return place - first_place < places;
  }
};

row_split::row_split(section& data, std::uint64_t seed,
                     const std::function<void(section&)>& read_column)
    : random_(seed, "split") {
  section shares = data.child(split_option);
  const double validation = read_share(data, shares, split_keys::validation);
  const double test = read_share(data, shares, split_keys::test);
  is_checked_ = split_keys::check.read(shares);
  is_ordered_ = shares.has(split_keys::by);
  if (is_ordered_ && !read_column)
    throw shares.refuse(split_keys::by,
                        "this format has no columns to order the rows by; remove it");
  if (is_ordered_)
    read_column(shares);
  shares.finish();
  shares_ = {validation, test};
  if (validation + test >= 1) {
    throw shares.refuse({}, fmt::format("validation {} and test {} leave no rows to train on; "
                                        "they must add up to less than 1",
                                        validation, test));
  }
  test_share_ = to_fixed_point(test);
  validation_share_ = to_fixed_point(std::min(1.0, validation / (1 - test)));
}

std::uint64_t row_split::count_before_group(data_part part, std::uint64_t number) const {
  const std::uint64_t test = share_of(number * group_rows, test_share_);
  if (part == data_part::test)
    return test;
  const std::uint64_t others = number * group_rows - test;
  const std::uint64_t validation = share_of(others, validation_share_);
  return part == data_part::validation ? validation : others - validation;
}

row_split::group row_split::group_at(std::uint64_t number, data_part part) const {
  const auto count = [&](data_part set) {
    return static_cast<std::uint32_t>(count_before_group(set, number + 1) -
                                      count_before_group(set, number));
  };
  // Test rows come first, so that they stay the same whatever the share for validation.
  const std::uint32_t places = count(part);
  if (part == data_part::train)
    return {random_.bits(number), group_rows - places, places};
  return {random_.bits(number), part == data_part::test ? 0 : count(data_part::test), places};
}

data_part row_split::part_of(std::uint64_t row) const {
  for (const data_part part : {data_part::train, data_part::test}) {
    if (group_at(row / group_rows, part).holds(row % group_rows))
      return part;
  }
  return data_part::validation;
}

std::uint64_t row_split::count_before(data_part part, std::uint64_t row) const {
  const group last = group_at(row / group_rows, part);
  std::uint64_t count = count_before_group(part, row / group_rows);
  for (std::uint32_t offset = 0; offset < row % group_rows; ++offset)
    count += last.holds(offset) ? 1 : 0;
  return count;
}

std::uint64_t row_split::find(data_part part, std::uint64_t rank, std::uint64_t first,
                              std::uint64_t end) const {
  std::uint64_t number = first / group_rows;
  for (std::uint64_t left = (end - 1) / group_rows + 1 - number; left > 1; left -= left / 2)
    number += count_before_group(part, number + left / 2) <= rank ? left / 2 : 0;
  const group found = group_at(number, part);
  std::uint32_t offset = 0;
  for (std::uint64_t left = rank - count_before_group(part, number) + 1; left > 0; ++offset)
    left -= found.holds(offset) ? 1 : 0;
  return number * group_rows + offset - 1;
}

void row_split::apply(job_data& data) const {
  if (!holds_out())
    return;
  const std::shared_ptr<const dataset> whole = data.train;
  const auto view = [&](data_part part, std::string_view set) {
    const std::array<std::uint64_t, 5> causes{whole->fingerprint(), random_.bits(0), test_share_,
                                              validation_share_, static_cast<std::uint64_t>(part)};
    auto rows = std::make_shared<seeded_part>(whole, *this, part,
                                              XXH3_64bits(causes.data(), sizeof causes));
    if (rows->rows() == 0) {
      throw bad_input(
          "data.split: the {} set gets none of the {} rows of data.train; give it a "
          "larger share, or use more rows",
          set, whole->rows());
    }
    return rows;
  };
  data.train = view(data_part::train, "training");
  if (validation_share_ > 0)
    data.validation = view(data_part::validation, "validation");
  if (test_share_ > 0)
    data.test = view(data_part::test, "test");
}

}  // namespace troupe::internal
