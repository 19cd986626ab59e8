#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "learning/retrieval/vector_output.hpp"
#include "learning/scoring/scorer.hpp"
#include "learning/scoring/unknown_keys.hpp"

namespace troupe::internal {

/// Gives the vectors of rows, from wherever those come. For one thread at a time.
class embedder {
 public:
  /// `saved` must outlive it.
  embedder(const saved_model& saved, vector_output output);

  const vector_output& output() const { return output_; }

  /// As in `scorer`.
  std::size_t batch_rows() const { return runner_.batch_rows(); }

  /// Returns [rows, width] in row-major order, until the next call. `rows` must not be empty. A
  /// value that is not finite is `bad_input`, which numbers the rows from `first_number`.
  std::span<const float> embed(const batch& rows, std::uint64_t first_number);

  /// As from `unknown_key_counter`, for the features that the vectors so far depend on.
  named_metrics unknown_keys() const;

 private:
  void take_layer();
  void take_keys(const batch& rows);
  void take_numbers(const batch& rows);

  const graph& model_;
  vector_output output_;
  scorer runner_;
  unknown_key_counter unknown_;
  std::vector<float> vectors_;
};

}  // namespace troupe::internal
