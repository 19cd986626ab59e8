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

/// Which of a row's labels a `label_map` is for.
struct label_place {
  std::string name;
  /// A row may then lack it.
  bool is_one_of_several = false;
};

/// Turns the labels of one column into class numbers or targets.
class label_map {
 public:
  /// `owner` may have its values: a `data` section under `label_values`, or for one of several
  /// labels that object itself, under the label's name.
  label_map(section& owner, label_kind kind, reading_rules rules, label_place place = {});

  /// Reads what `to_json` wrote.
  label_map(section saved, reading_rules rules);

  const label_place& place() const { return place_; }
  task_label describe() const { return {place_.name, kind_, classes_, is_inferred_}; }

  /// Never `inferred`.
  label_kind kind() const { return kind_; }
  const std::vector<std::string>& classes() const { return classes_; }

  bool has_classes() const { return kind_ == label_kind::classes || kind_ == label_kind::binary; }

  /// False while the classes are still to be learnt.
  bool is_fitted() const { return !has_classes() || !values_.empty(); }

  /// Whether it is binary only until the training rows show otherwise.
  bool is_tentative() const { return is_inferred_ && kind_ == label_kind::binary && !is_fitted(); }

  /// If it is tentative, takes the kind that these labels suggest. Returns whether that is another,
  /// so that rows must be extracted anew.
  bool reconsider(const label_counts& counts);

  /// Whether labels are looked up, and not taken as the numbers that they are.
  bool has_table() const { return !values_.empty(); }

  /// `1`, `+1` and `1.0` are one label. Under the canonical rules, classes such as `007` and `7`,
  /// or `1.1` and `1.10`, are not.
  label read(std::string_view written, parsed_number parsed) const;

  /// Whether it may stand for itself, as the probability of class 1, and so needs no class.
  bool may_be_soft(const label& name) const {
    return kind_ == label_kind::binary && rules_ == reading_rules::canonical && name.is_fraction();
  }

  /// Whether a cell that `read` has made `name` of leaves its row without this label.
  bool is_lacking(const label& name, parsed_number parsed) const {
    return place_.is_one_of_several && parsed.status == number_status::missing &&
           !(has_table() && find(name));
  }

  /// Nothing for a label that is unknown, and NaN for a missing one.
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
  void take_classes_of(const label_map& earlier);
  std::string values_key() const;
  /// Such as ` in the column "sex"`. Empty for the only label.
  std::string in_column() const;

  label_place place_;
  bool is_inferred_ = false;
  label_kind kind_;
  reading_rules rules_;
  std::map<label, float> values_;
  std::vector<std::string> classes_;
  /// Whether `values_` is from `data.label_values`.
  bool given_ = false;
};

}  // namespace troupe::internal
