#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "learning/base/identity.hpp"
#include "learning/continuing/tensor_origins.hpp"
#include "learning/storage/checkpoint.hpp"
#include "learning/tables/sparse_table.hpp"

namespace troupe::internal {

/// The entry of a job's identity that lists the features which it adds to the run that it
/// continues.
inline constexpr const char* added_features_entry = "train.continue_from, its new features";

/// What a job takes from the checkpoint of `train.continue_from`. Its model may read other features
/// than that run's did, or the same in another order. Any number of threads may read at once.
class continued_run {
 public:
  /// `earlier` is the model that `saved` holds, if that says how its data was read. `identity` must
  /// have the job's model, and gains what later runs have to know of its features. Refuses a model
  /// that differs in more than those, and an optimizer whose state differs.
  continued_run(checkpoint saved, const std::optional<graph>& earlier,
                std::shared_ptr<const graph> model, std::shared_ptr<const optimizer> rule,
                std::uint64_t seed, job_identity& identity);

  /// Reads elements [first, first + out.size()) of a field of one of the model's parameters.
  void read(std::size_t parameter, const std::string& field, std::size_t first,
            std::span<float> out) const;

  /// Whether that run has the model's table of this number.
  bool has_table(std::size_t table) const { return tables_.at(table).has_value(); }

  /// Refuses settings that do not suit the stored rows.
  void require_loadable_table(std::size_t table, table_settings settings) const;

  /// These shards of it. They are empty for a new table.
  sparse_table start_table(std::size_t table, table_settings settings, range shards) const;

  /// Lines for the user on the features that were added and dropped.
  const std::vector<std::string>& notes() const { return notes_; }

 private:
  void keep_all(job_identity& identity);
  void follow_features(const graph& earlier, job_identity& identity);
  void require_state() const;
  void measure_typical_state();
  void read_row(const tensor_origin& origin, const std::string& field, std::size_t row,
                range wanted, std::span<float> out) const;

  checkpoint saved_;
  std::shared_ptr<const graph> model_;
  std::shared_ptr<const optimizer> rule_;
  std::uint64_t seed_;
  /// One for each of the model's parameters, and the stored name of each of its tables.
  std::vector<tensor_origin> tensors_;
  std::vector<std::optional<std::string>> tables_;
  /// What a new tensor starts from, in each field that the optimizer `assumes_filled`.
  std::map<std::string, float> typical_state_;
  std::vector<std::string> notes_;
};

}  // namespace troupe::internal
