#pragma once

#include <map>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "learning/base/ranges.hpp"
#include "learning/data/columns/table_columns.hpp"
#include "learning/data/features/transform_types.hpp"
#include "learning/data/lineage.hpp"
#include "learning/data/text/extracted_rows.hpp"

namespace troupe::internal {

extern const either_option numeric_transform_option;
extern const boolean_option standardize_option;

/// `data.numeric_transform`: what becomes of each numeric column on its way to the model.
class numeric_transforms {
 public:
  /// Reads both keys from a `data` section.
  static numeric_transforms from_job(section& data);

  /// Reads what `to_json` wrote.
  static numeric_transforms from_saved(section& saved, std::size_t columns);

  /// Takes the transform that a feature has of its own, before `bind`.
  void give(const std::string& name, const transform_type& type);

  /// Gives each column its transform. Refuses a transform for a column that is not among them. If
  /// `picks`, one for which the job has none is left to `fit`, and otherwise it stays as it is.
  void bind(std::span<const column> numeric, bool picks);

  /// Takes over an earlier model's transform and statistics of one column, unless the job gives it
  /// another transform. Returns whether it did. A column that did not vary then is
  /// measured again.
  bool inherit(std::size_t field, const numeric_transforms& earlier, std::size_t earlier_field,
               const lineage& origin);

  std::string_view name(std::size_t field) const;

  /// A row's first words are its numbers, with NaN where missing.
  void observe(row_words words);
  bool is_observing() const { return !moments_.empty(); }

  /// Turns what was observed into means and deviations. The columns that were left to it are
  /// standardized if the job asks for that, or else if one of them is large, which it returns.
  std::optional<std::size_t> fit(std::span<const column> numeric);

  /// Likewise, once it is fitted.
  void apply(row_words words, float* out) const;

  /// As a member of an object, after a comma.
  std::string to_json() const;

  std::string describe(std::size_t field) const;

 private:
  struct transform {
    const transform_type* type = &no_transform;
    /// Whether the job gave its type.
    bool is_given = false;
  };

  /// Sums of differences from the first value, which lose nothing to a large common offset.
  struct moments {
    std::size_t field = 0;
    /// Whether its type is still to be chosen.
    bool is_open = false;
    double count = 0;
    double first = 0;
    double sum = 0;
    double squares = 0;
    /// Whether every value is 0 or 1.
    bool is_flag = true;
  };

  void find_runs();

  /// What the job gives: one for all columns, or null, and those for single columns.
  const transform_type* for_all_ = nullptr;
  std::map<std::string, const transform_type*> by_column_;
  bool standardizes_ = false;
  /// For each column.
  std::vector<transform> transforms_;
  std::vector<column_statistics> statistics_;
  /// Neighbouring columns with one type of transform.
  std::vector<range> runs_;
  /// For the columns whose statistics are still to be learnt.
  std::vector<moments> moments_;
};

}  // namespace troupe::internal
