#pragma once

#include <cstddef>
#include <span>
#include <string>
#include <vector>

#include "learning/scoring/unknown_keys.hpp"
#include "library/serving/requests/row_gatherer.hpp"

namespace troupe::internal {

/// Gives requests their `items`. Their rows are queries.
class item_finder final : public row_gatherer {
 public:
  /// `model` has items, and must outlive it.
  explicit item_finder(const served_model& model);

  /// Refuses a request that would take too long.
  void require_room(std::size_t rows, std::size_t count) const;

  /// `{"recommendations": ...}`.
  std::string reply(const open_request& request) const;

  std::vector<key_counts> take_key_counts();

 private:
  item_finder(const served_model& model, vector_output query);

  std::size_t batch_rows() const override { return scorer_.batch_rows(); }
  void score(const batch& rows, std::span<const row_owner> owners) override;

  /// For some of the batch's rows, which all ask for as many items.
  void search(std::span<const float> vectors, std::span<const row_owner> owners, range rows);

  const recommender& retrieval_;
  vector_output query_;
  std::size_t output_number_;
  /// What stands between a rank and its item's id.
  std::string id_key_;
  scorer scorer_;
  unknown_key_counter unknown_;
};

}  // namespace troupe::internal
