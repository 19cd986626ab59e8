#pragma once

#include <cstddef>
#include <span>
#include <string>
#include <vector>

#include "learning/scoring/unknown_keys.hpp"
#include "library/serving/requests/result_columns.hpp"
#include "library/serving/requests/row_gatherer.hpp"

namespace troupe::internal {

/// Gives requests their `results`.
class predictor final : public row_gatherer {
 public:
  /// `model` must outlive it.
  explicit predictor(const served_model& model);

  const std::vector<result_column>& columns() const { return columns_; }

  /// Refuses a request whose reply would be too long.
  void require_room(std::size_t rows) const;

  /// Of a request that has been scored.
  std::span<const float> results_of(const open_request& request, std::size_t row) const {
    return std::span(request.results).subspan(row * width_, width_);
  }

  /// `{"predictions": ...}`.
  std::string reply(const open_request& request) const;

  std::vector<key_counts> take_key_counts();

 private:
  std::size_t batch_rows() const override { return scorer_.batch_rows(); }
  void score(const batch& rows, std::span<const row_owner> owners) override;

  std::size_t width_;
  std::vector<result_column> columns_;
  scorer scorer_;
  unknown_key_counter unknown_;
};

}  // namespace troupe::internal
