#pragma once

#include <cstdint>
#include <memory>

#include "config/section.hpp"
#include "learning/data/dataset.hpp"
#include "learning/random.hpp"

namespace troupe::internal {

enum class data_part : std::uint8_t { train, validation, test };

/// `data.split`: which set each row of the training files goes to.
class row_split {
 public:
  /// Reads `split` from the `data` section. Refuses a share for a set that has its own files.
  row_split(section& data, std::uint64_t seed);

  /// A pure function of the seed and the row's number, counted from 0 through all training files.
  data_part part_of(std::uint64_t row) const {
    const double place = static_cast<double>(random_.bits(row) >> 11U) * 0x1p-53;
    if (place < test_)
      return data_part::test;
    return place < test_ + validation_ ? data_part::validation : data_part::train;
  }

  /// Moves the shares out of `data.train` into sets of their own. Refuses one that gets no row.
  void apply(job_data& data) const;

 private:
  random_stream random_;
  double validation_ = 0;
  double test_ = 0;
};

}  // namespace troupe::internal
