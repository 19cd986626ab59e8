#pragma once

#include <cstdint>
#include <functional>
#include <string_view>

#include "config/nested_option.hpp"
#include "learning/base/random.hpp"
#include "learning/data/dataset_view.hpp"

namespace troupe::internal {

extern const object_option split_option;

inline constexpr std::string_view split_by_key = "by";

/// Of all rows.
struct held_out_shares {
  double validation = 0;
  double test = 0;
};

/// `data.split`: which set each row of the training files goes to. Rows are numbered from 0
/// through all training files.
///
/// Each group of 64 consecutive rows gives every set its share, to within a row, and the seed picks
/// which rows. So a set's rows can be counted and found by arithmetic, with no index of them.
class row_split {
 public:
  /// Reads `split` from the `data` section. Refuses a share for a set that has its own files.
  /// `read_column` gets `split` if that has the key `by`, which is refused without one.
  row_split(section& data, std::uint64_t seed,
            const std::function<void(section&)>& read_column = {});

  held_out_shares shares() const { return shares_; }

  /// Whether the rows' values in a column decide their sets. `part_of` and `apply` are not to be
  /// used then.
  bool is_ordered() const { return is_ordered_; }

  bool holds_out() const { return test_share_ != 0 || validation_share_ != 0; }

  /// Whether rows must stay on the side that an earlier run had them on.
  bool is_checked() const { return is_checked_; }

  /// A pure function of the seed, the shares and the row's number.
  data_part part_of(std::uint64_t row) const;

  /// How many rows before `row` go to `part`.
  std::uint64_t count_before(data_part part, std::uint64_t row) const;

  /// The number of the row of `part` that has `rank` others before it. It must be in [first, end).
  std::uint64_t find(data_part part, std::uint64_t rank, std::uint64_t first,
                     std::uint64_t end) const;

  /// Moves the shares out of `data.train` into sets of their own. Refuses one that gets no row.
  void apply(job_data& data) const;

 private:
  struct group;

  group group_at(std::uint64_t number, data_part part) const;
  std::uint64_t count_before_group(data_part part, std::uint64_t number) const;

  random_stream random_;
  /// Of all rows, in units of 2^-32.
  std::uint64_t test_share_ = 0;
  /// Of the rows that are not for testing, likewise.
  std::uint64_t validation_share_ = 0;
  held_out_shares shares_;
  bool is_checked_ = true;
  bool is_ordered_ = false;
};

}  // namespace troupe::internal
