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
#include "learning/data/text/numbers.hpp"

namespace troupe::internal {

inline constexpr std::size_t most_classes = 65'536;
inline constexpr std::size_t most_class_bytes = 1024;

/// A label as it is compared: as a number if it is one, so that `1`, `+1` and `1.0` are the same.
/// Numbers sort before texts.
struct label {
  label() = default;
  label(std::string_view written, parsed_number parsed);

  /// For a number, its shortest form.
  std::string spelling() const;

  auto operator<=>(const label&) const = default;

  bool is_text = false;
  double number = 0;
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
  label_map(section& data, label_kind kind);

  /// Reads what `to_json` wrote.
  explicit label_map(section saved);

  label_kind kind() const { return kind_; }
  const std::vector<std::string>& classes() const { return classes_; }

  bool has_classes() const { return kind_ == label_kind::classes || kind_ == label_kind::binary; }

  /// False while the classes are still to be learnt.
  bool is_settled() const { return !has_classes() || !values_.empty(); }

  /// Whether labels are looked up, and not taken as the numbers that they are.
  bool has_table() const { return !values_.empty(); }

  /// Nothing for a label that is unknown.
  std::optional<float> find(const label& wanted) const;

  /// Why `find` gave nothing, and what to do about it.
  std::string why_unknown(const label& wanted) const;

  /// Learns the classes. If `one_sort`, they are all numbers or all texts. Labels that are left
  /// out, being the rarer ones, are unknown from then on.
  void settle(const label_census& census, bool one_sort);

  /// Takes over the classes of an earlier run, and refuses to contradict them.
  void keep(const label_map& earlier);

  std::string to_json() const;

 private:
  void read_values(section values);
  void name_classes();

  label_kind kind_;
  std::map<label, float> values_;
  std::vector<std::string> classes_;
  /// Whether `values_` is from `data.label_values`.
  bool given_ = false;
};

}  // namespace troupe::internal
