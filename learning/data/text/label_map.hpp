#pragma once

#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "config/nested_option.hpp"
#include "learning/data/batch.hpp"
#include "learning/data/reading_rules.hpp"
#include "learning/data/text/label.hpp"

namespace troupe::internal {

extern const map_option label_values_option;

/// Turns labels into class numbers or targets.
class label_map {
 public:
  /// Reads `label_values` from a `data` section.
  label_map(section& data, label_kind kind, reading_rules rules);

  /// Reads what `to_json` wrote.
  label_map(section saved, reading_rules rules);

  label_kind kind() const { return kind_; }
  const std::vector<std::string>& classes() const { return classes_; }

  bool has_classes() const { return kind_ == label_kind::classes || kind_ == label_kind::binary; }

  /// False while the classes are still to be learnt.
  bool is_fitted() const { return !has_classes() || !values_.empty(); }

  /// Whether labels are looked up, and not taken as the numbers that they are.
  bool has_table() const { return !values_.empty(); }

  /// `1`, `+1` and `1.0` are one label. Under the canonical rules, classes such as `007` and `7`,
  /// or `1.1` and `1.10`, are not.
  label read(std::string_view written, parsed_number parsed) const;

  /// Whether it may stand for itself, as the probability of class 1, and so needs no class.
  bool may_be_soft(const label& name) const {
    return kind_ == label_kind::binary && rules_ == reading_rules::canonical && name.is_fraction();
  }

  /// Nothing for a label that is unknown.
  std::optional<float> find(const label& wanted) const;

  bool knows_all(const label_counts& counts) const;

  /// Why `find` gave nothing, and what to do about it.
  std::string why_unknown(const label& wanted) const;

  /// Learns the classes. If `one_sort`, they are all numbers or all texts. Labels that are left
  /// out, being the rarer ones, are unknown from then on.
  void fit(const label_counts& counts, bool one_sort);

  /// After `fit`: refuses two texts of which neither is plainly the positive one.
  void require_plain_positive() const;

  /// Takes over the classes of an earlier model if they hold all these labels, and says whether.
  bool borrow(const label_map& earlier, const label_counts& counts);

  /// Takes over the classes of an earlier run, and refuses to contradict them.
  void keep(const label_map& earlier);

  std::string to_json() const;

 private:
  void read_values(section values);
  void name_classes();
  label label_of(std::string_view written) const;
  bool has_truth_values() const;

  label_kind kind_;
  reading_rules rules_;
  std::map<label, float> values_;
  std::vector<std::string> classes_;
  /// Whether `values_` is from `data.label_values`.
  bool given_ = false;
};

}  // namespace troupe::internal
