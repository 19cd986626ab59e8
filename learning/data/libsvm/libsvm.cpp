// The `libsvm` and `libffm` formats: a label and numbered features on each line, which give the
// source `features`.

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <tuple>

#include "config/names.hpp"
#include "learning/data/arrow/stored_table.hpp"
#include "learning/data/formats.hpp"
#include "learning/data/libsvm/entry_words.hpp"
#include "learning/data/libsvm/feature_parser.hpp"
#include "learning/data/libsvm/index_base.hpp"
#include "learning/data/libsvm/label_weights.hpp"
#include "learning/data/libsvm/matrix_reader.hpp"
#include "learning/data/scan/scan.hpp"

namespace troupe::internal {
namespace {

/// What tells the two formats apart.
struct feature_syntax {
  std::string_view name;
  bool has_fields;
};

constexpr feature_syntax libsvm_syntax{"libsvm", false};
constexpr feature_syntax libffm_syntax{"libffm", true};

namespace feature_keys {
constexpr boolean_option label_weights{
    "label_weights",
    "Whether a first word such as 1:2 is a label and its weight. By default it is detected.",
    optional_key};
constexpr choice_option transform{
    "numeric_transform",
    "What becomes of the features' values. By default they go through log1p if they are large.",
    {"none", "log1p"},
    optional_key};
}  // namespace feature_keys

class feature_format final : public row_format {
 public:
  feature_format(feature_syntax syntax, section& options, const lineage& origin)
      : row_format(options, origin, {"label"}),
        syntax_(syntax),
        label_weights_(feature_keys::label_weights.find(options)) {
    given_bases_.read(options);
    zero_based_ = given_bases_.of("train");
    if (options.has(feature_keys::transform))
      takes_log_ = feature_keys::transform.read_as<bool>(options);
    if (const auto* const earlier = static_cast<const feature_format*>(origin.earlier().get()))
      inherit(*earlier, origin.continues());
    if (!origin.picks_transforms())
      takes_log_ = takes_log_.value_or(false);
    checks_scale_ = !options.has(feature_keys::transform) && origin.doubts_inherited_scale();
    seen_ = inherited_;
  }

  feature_format(feature_syntax syntax, section& saved, reading_rules rules)
      : row_format(saved, rules),
        syntax_(syntax),
        zero_based_(saved.boolean("zero_based")),
        takes_log_(feature_keys::transform.read_as<bool>(saved, "none")),
        seen_{.indices = index_usage::from_saved(saved),
              .has_weights = saved.boolean("weighted", false)} {
    if (syntax_.has_fields)
      fields_ = saved.integer("fields", {1, most_fields});
    saved.finish();
    offer_source();
  }

  std::string_view name() const override { return syntax_.name; }
  bool has_one_sort_of_label() const override { return true; }
  std::vector<std::string> columns() const override { return {}; }

  std::string describe_source(const source& /*offered*/) const override {
    return *takes_log_ ? "features (log1p)" : "features (none)";
  }

  bool inspect_file(const std::filesystem::path& file, const lineage& /*origin*/) override {
    if (is_stored_table(file))
      zero_based_ = zero_based_.value_or(true);
    return true;
  }

  std::unique_ptr<row_reader> open_rows(const std::filesystem::path& path,
                                        const reading_purpose& purpose) const override {
    if (purpose.table != nullptr || is_stored_table(path))
      return open_matrix(path, purpose);
    text_file file(path, purpose.allowed(), encoding());
    const std::optional<bool> given = given_bases_.of(purpose.set);
    feature_dialect dialect{.doubts_zero = zero_based_ == false && !given,
                            .comment = comment().empty() ? "#" : comment(),
                            .rules = rules()};
    if (given && zero_based_ != given)
      dialect.shift = *given ? 1 : UINT64_MAX;
    if (syntax_.has_fields)
      dialect.fields = fields_.value_or(most_fields);
    // A feature of libffm has two colons, so it cannot pass for a label.
    const line_expectation expected{labels().front(), dialect.comment, purpose.labelled,
                                    seen_.has_weights};
    dialect.has_label_weights =
        label_weights_ ? *label_weights_
                       : rules() == reading_rules::canonical &&
                             (syntax_.has_fields || finds_label_weights(file, expected));
    return make_feature_reader(std::move(file), std::move(dialect), cells(), labels().front(),
                               purpose);
  }

  std::unique_ptr<row_format> clone() const override {
    return std::make_unique<feature_format>(*this);
  }

  std::unique_ptr<file_audit> make_audit(const reading_purpose& purpose) const override {
    if (given_bases_.of(purpose.set) || purpose.table != nullptr ||
        rules() == reading_rules::verbatim)
      return nullptr;
    return make_base_audit(seen_.indices, zero_based_, purpose.set);
  }

  void observe(row_words words, float weight, bool /*trains*/) override {
    seen_.indices.add(words);
    seen_.has_weights = seen_.has_weights || weight != 1;
    for_each_entry(words, [this](const key_entry& entry) {
      seen_.least_index = std::min(seen_.least_index, entry.key);
      seen_.greatest_index = std::max(seen_.greatest_index, entry.key);
      seen_.fields = std::max(seen_.fields, entry.field + 1);
      seen_.values += entry.value != 0 ? 1 : 0;
      seen_.squares += static_cast<double>(entry.value) * entry.value;
    });
  }

  void fit(std::vector<std::string>& notes) override {
    if (seen_.fields == 0)
      throw bad_input("data.train: no row has a feature; check the files and data.format");
    zero_based_ = zero_based_.value_or(seen_.least_index == 0);
    if (syntax_.has_fields)
      fields_ = fields_.value_or(seen_.fields);
    const double scale = std::sqrt(seen_.squares / std::max(seen_.values, 1.0));
    const bool are_large = scale > largest_raw_scale;
    if (checks_scale_ && takes_log_ == false && scale > largest_inherited_scale)
      throw outgrown("the features' values");
    if (!takes_log_ && are_large) {
      notes.emplace_back(
          "the features' values go through log1p, since they are too large to train on as they "
          "are; data.numeric_transform chooses otherwise");
    }
    takes_log_ = takes_log_.value_or(are_large);
    offer_source();
  }

  void append(const raw_row& row, batch& out) const override {
    if (!row.cells.empty() || !row.image.empty())
      throw bad_input("this model was trained on {} data, so a row needs features and nothing else",
                      name());
    for (const key_entry& entry : row.features) {
      if (!std::isfinite(entry.value) && !std::isnan(entry.value))
        throw bad_input("feature {}: its value is infinite; correct it", entry.key);
      if (entry.field >= fields_.value_or(1))
        throw bad_input("feature {}: {}", entry.key,
                        why_no_field(entry.field, fields_.value_or(1)));
    }
    thread_local std::vector<std::uint64_t> words;
    words.clear();
    for (const key_entry& entry : row.features) {
      if (!std::isnan(entry.value))
        append_entry(entry, words);
    }
    const ready_row ready{words, 0, 1};
    finish({&ready, 1}, out);
  }

  data_listing describe() const override {
    return {"Features",
            {{"indices in training", "keys", "fields"},
             {fmt::format("{} to {}", seen_.least_index, seen_.greatest_index),
              *zero_based_ ? "index + 1 (zero-based)" : "index (one-based)",
              fields_ ? std::to_string(*fields_) : "-"}}};
  }

  std::vector<std::string> show(const extracted_rows* rows, std::size_t row) const override {
    if (rows == nullptr)
      return {"label", "features"};
    constexpr std::size_t most_shown = 20;
    std::vector<std::string> words;
    for_each_entry(rows->words_of(row), [&](const key_entry& entry) {
      if (words.size() < most_shown) {
        words.push_back(fmt::format("{}{}:{}",
                                    syntax_.has_fields ? fmt::format("{}:", entry.field) : "",
                                    entry.key, entry.value));
      } else if (words.size() == most_shown) {
        words.emplace_back("...");
      }
    });
    return {excerpt(rows->label_of(row).spelling()), fmt::format("{}", fmt::join(words, " "))};
  }

 private:
  /// What the training rows hold.
  struct extent {
    std::uint64_t least_index = UINT64_MAX;
    std::uint64_t greatest_index = 0;
    std::uint32_t fields = 0;
    index_usage indices;
    bool has_weights = false;
    /// Of the values that are not 0.
    double values = 0;
    double squares = 0;
  };

  /// A matrix's columns count from 0, however the files' indices do.
  std::unique_ptr<row_reader> open_matrix(const std::filesystem::path& path,
                                          const reading_purpose& purpose) const {
    if (syntax_.has_fields)
      throw bad_input("a sparse matrix has no fields, so it cannot be read as libffm; give files");
    if (!zero_based_) {
      throw bad_input(
          "{}: is a sparse matrix among files of text; say in data.zero_based how those count",
          path.string());
    }
    return make_matrix_reader(path, *zero_based_ ? 0 : 1, cells(), labels().front(), purpose);
  }

  void offer_source() {
    set_sources({{"features", fields_ ? shape{*fields_} : shape{}, source_kind::keys}});
  }

  void inherit(const feature_format& earlier, bool continues) {
    if (continues && takes_log_ && takes_log_ != earlier.takes_log_) {
      throw bad_input("data.numeric_transform: the run that this one continues has {}; keep that",
                      feature_keys::transform.choices.begin()[*earlier.takes_log_ ? 1 : 0]);
    }
    if (continues)
      fields_ = earlier.fields_;
    takes_log_ = takes_log_.value_or(*earlier.takes_log_);
    zero_based_ = zero_based_.value_or(*earlier.zero_based_);
    inherited_.has_weights = earlier.seen_.has_weights;
    if (zero_based_ == earlier.zero_based_)
      inherited_.indices = earlier.seen_.indices;
  }

  void expect_other_files(section& settings) override {
    label_weights_ = feature_keys::label_weights.find(settings);
    given_bases_.read_for_scoring(settings);
  }

  std::string schema_json() const override {
    std::string members = fmt::format(",\"zero_based\":{}", *zero_based_);
    if (fields_)
      members += fmt::format(",\"fields\":{}", *fields_);
    if (*takes_log_)
      members += R"(,"numeric_transform":"log1p")";
    if (seen_.has_weights)
      members += R"(,"weighted":true)";
    return rules() == reading_rules::verbatim ? members : members + seen_.indices.to_json();
  }

  std::string describe_extraction() const override {
    const auto code = [](std::optional<bool> given) { return given ? 1 + int{*given} : 0; };
    return fmt::format("{} {} {} {} {} {} {}", code(zero_based_), code(given_bases_.of("train")),
                       code(given_bases_.of("validation")), code(given_bases_.of("test")),
                       code(label_weights_), fields_.value_or(0), seen_.has_weights);
  }

  void add_sources(std::span<const ready_row> rows, batch& out) const override {
    for (std::size_t row = 0; row < rows.size(); ++row) {
      prefetch_after(rows, row);
      add_keys(rows[row].weight == 0 ? row_words{} : rows[row].words, out.keys.front());
    }
  }

  void add_keys(row_words words, key_rows& keys) const {
    const std::size_t first = keys.entries.size();
    for_each_entry(words, [&](const key_entry& entry) {
      if (entry.value == 0)
        return;
      const float value =
          *takes_log_ ? std::copysign(std::log1p(std::abs(entry.value)), entry.value) : entry.value;
      keys.entries.push_back({entry.key + (*zero_based_ ? 1 : 0), value, entry.field});
    });
    const auto added = std::span{keys.entries}.subspan(first);
    const auto order = [](const key_entry& each) {
      return std::tie(each.field, each.key, each.value);
    };
    if (!std::ranges::is_sorted(added, {}, order))
      std::ranges::sort(added, {}, order);
    keys.ends.push_back(keys.entries.size());
  }

  feature_syntax syntax_;
  /// These three are empty until they are known.
  std::optional<std::uint32_t> fields_;
  /// Of the training files.
  std::optional<bool> zero_based_;
  std::optional<bool> takes_log_;
  extent seen_;
  /// What `seen_` starts as, from the model that training starts from.
  extent inherited_;
  bool checks_scale_ = false;

  given_bases given_bases_;
  std::optional<bool> label_weights_;
};

template <const feature_syntax& Syntax>
data_format declare_feature_format(std::string_view description, std::string_view suffixes) {
  return {.name = Syntax.name,
          .description = description,
          .options = {row_format_options, scan_options, zero_based_option,
                      feature_keys::label_weights, feature_keys::transform},
          .open =
              [](section& options, const lineage& origin) {
                return scan_rows(std::make_shared<feature_format>(Syntax, options, origin), options,
                                 origin);
              },
          .load = [](section& saved, reading_rules rules) -> std::shared_ptr<preprocessor> {
            return std::make_shared<feature_format>(Syntax, saved, rules);
          },
          .suffixes = suffixes};
}

}  // namespace

data_format libsvm_data_format() {
  return declare_feature_format<libsvm_syntax>(
      "Lines of index:value, which give the source features.", ".libsvm .svm");
}

data_format libffm_data_format() {
  return declare_feature_format<libffm_syntax>(
      "Lines of field:index:value, which give the source features.", ".libffm .ffm");
}

}  // namespace troupe::internal
