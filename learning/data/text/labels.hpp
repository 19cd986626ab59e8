#pragma once

#include <compare>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "config/section.hpp"
#include "learning/data/batch.hpp"
#include "learning/data/reading_rules.hpp"
#include "learning/data/text/numbers.hpp"

namespace troupe::internal {

inline constexpr std::size_t most_classes = 65'536;
inline constexpr std::size_t most_class_bytes = 1024;

/// A label as it is compared. Numbers sort as numbers, and before texts.
struct label {
  label() = default;
  label(std::string_view written, parsed_number parsed);

  std::string spelling() const;

  /// Whether it lies between 0 and 1.
  bool is_fraction() const { return !is_text && number > 0 && number < 1; }

  auto operator<=>(const label&) const = default;

  bool is_text = false;
  double number = 0;
  /// Empty for a number in its shortest form.
  std::string text;
};

/// How often a label occurs, and where first.
struct label_tally {
  std::uint64_t rows = 0;
  std::uint64_t first_row = 0;
  std::string first_place;
};

using label_census = std::map<label, label_tally>;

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
  bool is_settled() const { return !has_classes() || !values_.empty(); }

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

  bool knows_all(const label_census& census) const;

  /// Why `find` gave nothing, and what to do about it.
  std::string why_unknown(const label& wanted) const;

  /// Learns the classes. If `one_sort`, they are all numbers or all texts. Labels that are left
  /// out, being the rarer ones, are unknown from then on.
  void settle(const label_census& census, bool one_sort);

  /// After `settle`: refuses two texts of which neither is plainly the positive one.
  void require_plain_positive() const;

  /// Takes over the classes of an earlier model if they hold all these labels, and says whether.
  bool borrow(const label_map& earlier, const label_census& census);

  /// Takes over the classes of an earlier run, and refuses to contradict them.
  void keep(const label_map& earlier);

  std::string to_json() const;

 private:
  void read_values(section values);
  void name_classes();
  label label_of(std::string_view written) const;
  std::vector<label> choose_two(std::vector<label> labels, const label_census& census) const;
  bool has_truth_values() const;

  label_kind kind_;
  reading_rules rules_;
  std::map<label, float> values_;
  std::vector<std::string> classes_;
  /// Whether `values_` is from `data.label_values`.
  bool given_ = false;
};

}  // namespace troupe::internal
