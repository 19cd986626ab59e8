#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "config/nested_option.hpp"
#include "learning/data/batch.hpp"
#include "learning/data/columns/table_columns.hpp"
#include "learning/data/features/extraction.hpp"

namespace troupe::internal {

struct transform_type;

/// Keys that several types of feature have: `column`, `separator`, and those of a table.
extern const either_option feature_column_option;
extern const text_option feature_separator_option;
extern const option_group feature_table_options;

/// What a feature gives a model.
enum class feature_kind : std::uint8_t {
  number,    ///< One value of `numeric`, which goes through a transform.
  values,    ///< Several, as they are.
  field,     ///< Keys in one field of `categorical`.
  sequence,  ///< Keys in places of their own, and only in its own source.
};

/// What any feature is made from, beside its options.
struct feature_origin {
  std::string_view type;
  std::string name;
  /// Such as `data.features[2]`.
  std::string path;
  /// Whether the options are a model's, and not a job's.
  bool is_saved = false;
  /// For the short form, whose options are empty.
  std::optional<column> short_column;
};

/// Where a feature stands among the others.
struct feature_place {
  std::uint32_t number = 0;
  /// Its first column among the inputs, and its first word in a row.
  std::size_t input = 0;
  std::size_t word = 0;
  /// Of its keys.
  std::uint64_t seed = 0;
};

/// Turns some columns into keys or numbers. It extracts a row's words from its cells, may learn
/// from the training rows' words, and then finishes them. Its constant functions suit any thread.
class feature {
 public:
  /// Finds a feature with keys by its name, which stood under `key`, or refuses that.
  using finder = std::function<const feature&(std::string_view key, const std::string& name)>;

  feature(const feature&) = delete;
  feature& operator=(const feature&) = delete;
  virtual ~feature() = default;

  std::string_view type() const { return origin_.type; }
  const std::string& name() const { return origin_.name; }
  const std::string& path() const { return origin_.path; }
  bool is_short() const { return origin_.short_column.has_value(); }
  std::span<const column> columns() const { return columns_; }
  const feature_place& place() const { return place_; }

  /// Its options of a table, as the job gave them.
  const source_part& part() const { return part_; }

  bool has_keys() const { return kind() >= feature_kind::field; }

  /// Takes its columns back once they are bound.
  void settle(feature_place where, std::span<const column> bound);

  /// An entry of `data.features`, with what it has learnt.
  std::string to_json() const;

  /// Whether it reads the same columns in the same way, to the same keys and the same width.
  bool is_same(const feature& other) const;

  virtual feature_kind kind() const = 0;

  /// How many values or places it has.
  virtual std::uint32_t size() const { return 1; }
  virtual std::size_t word_count() const { return 1; }
  /// Whether its word is a `list_word`.
  virtual bool has_list() const { return false; }
  /// Whether its word is its key.
  virtual bool stores_key() const { return false; }
  /// The transform that the job gave it, or null.
  virtual const transform_type* transform() const { return nullptr; }

  /// Finds the features that it is made of. Those before it have done so.
  virtual void link(const finder& /*find*/) {}
  /// The features with columns that give it its keys.
  virtual std::vector<const feature*> members() const { return {this}; }

  /// Fills its words. Features without columns come last.
  virtual void extract(extraction& rows) const = 0;

  /// False if it has nothing to learn.
  virtual bool learns() const { return false; }
  virtual void observe(row_words /*words*/) {}
  virtual void fit() {}
  /// Takes over what a feature has learnt that `is_same`.
  virtual void inherit(const feature& /*earlier*/) {}

  virtual void add_keys(row_words words, std::uint32_t field, std::vector<key_entry>& out) const;
  /// How many that gives. It needs only the fixed words.
  virtual std::size_t key_count(row_words /*words*/) const { return 1; }

  virtual bool is_missing(row_words words) const;

  /// For people, and to compare: what decides its keys, beside its name and its cells.
  virtual std::string meaning() const { return std::string(type()); }
  /// For people: how it is read, and what a row has. `texts` are the row's.
  virtual std::string describe() const = 0;
  virtual std::string show(row_words words, std::span<const key_text> texts) const;

 protected:
  explicit feature(feature_origin origin);

  /// Reads `column`, which is the feature's name by default.
  void read_column(section& options, bool holds_numbers);
  void read_other_column(section& options, std::string_view key);
  void read_table_options(section& options);

  bool is_saved() const { return origin_.is_saved; }
  std::size_t first_column(const extraction& rows) const { return rows.first_input + place_.input; }
  std::span<const key_text> own_texts(std::span<const key_text> texts) const;

  /// Members of `to_json`, each after a comma: those that a run which continues must keep, and
  /// those that were learnt or only say how cells are written.
  virtual std::string options_json() const { return {}; }
  virtual std::string other_json() const { return {}; }

 private:
  feature_origin origin_;
  std::vector<column> columns_;
  std::vector<std::string_view> column_keys_;
  source_part part_;
  feature_place place_;
};

/// A value of a feature's `type`. Its file defines a function that returns this, and
/// feature_list.cpp has a line for it.
struct feature_type {
  std::string_view name;
  std::string_view description;
  option_list options;
  std::shared_ptr<feature> (*make)(feature_origin origin, section& options);
  /// The key of `data` whose columns are features of this type, if there is one.
  std::optional<column_role> short_form;
};

template <class Feature>
std::shared_ptr<feature> make_feature(feature_origin origin, section& options) {
  return std::make_shared<Feature>(std::move(origin), options);
}

/// A word that is a number, for people.
std::string show_number(std::uint64_t word);

/// `,"separator":...`, unless it is empty.
std::string separator_json(const std::string& separator);

}  // namespace troupe::internal
