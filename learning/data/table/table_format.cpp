// The preprocessing of tables in any format: columns become features, and features sources.

#include "learning/data/table/table_format.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <iterator>
#include <optional>
#include <utility>

#include "config/names.hpp"
#include "learning/data/features/feature_sources.hpp"
#include "learning/data/scan/scan.hpp"
#include "learning/data/table/feature_lineage.hpp"
#include "learning/data/table/feature_listings.hpp"
#include "learning/data/table/feature_survey.hpp"
#include "learning/data/table/input_columns.hpp"
#include "learning/data/table/spelling_audit.hpp"
#include "learning/data/table/table_extractor.hpp"

namespace troupe::internal {
namespace {

/// What models call every format of tables, so that equal models are equal files.
constexpr std::string_view stored_table_format = "csv";

constexpr boolean_option check_spelling_option{
    "check_spelling",
    "Whether to refuse a file whose unknown categories are known ones in another spelling.", true};

std::vector<std::string> label_names(section& data, const data_request& request) {
  return request.labels == label_kind::none ? std::vector<std::string>(1) : label_titles(data);
}

class table_format final : public row_format {
 public:
  table_format(section& options, const lineage& origin)
      : row_format(options, origin, label_names(options, origin.request())),
        given_format_(options.text("format", "")),
        columns_(table_columns::from_job(options, reads_label())),
        transforms_(numeric_transforms::from_job(options)),
        listed_(read_features(options, columns_, transforms_)),
        checks_spelling_(check_spelling_option.read(options)) {
    if (columns_.all.empty())
      columns_.check("data");
    dialect_.read(options);
    notation_.read(options);
    const auto named = std::ranges::find_if(columns_.all, [](auto& each) { return !each.index; });
    if (dialect_.header == false && dialect_.columns.empty() && named != columns_.all.end()) {
      throw options.refuse(named->key(), fmt::format("\"{}\" is a name, but data.header is false; "
                                                     "name the columns in data.columns, or give "
                                                     "an index",
                                                     excerpt(named->name)));
    }
  }

  table_format(section& saved, reading_rules rules)
      : row_format(saved, rules),
        columns_(table_columns::from_saved(saved, reads_label() ? labels().size() : 0)),
        listed_(read_saved_features(saved, columns_)),
        history_(history_features::from_saved(saved, rules)) {
    columns_.check(saved.path());
    features_ = feature_set(columns_.inputs(), listed_, rules);
    transforms_ = numeric_transforms::from_saved(saved, features_.numbers().size());
    dialect_.read(saved);
    notation_.read(saved);
    saved.finish();
    offer_sources();
  }

  std::string_view name() const override { return stored_table_format; }
  std::vector<std::string> columns() const override { return inputs_.distinct_titles(); }
  std::string history_members() const override { return history_ ? history_->to_json() : ""; }
  std::unique_ptr<row_format> clone() const override {
    return std::make_unique<table_format>(*this);
  }

  std::string column_of(std::string_view name) const override {
    const feature* const found = features_.find(name, true);
    return found == nullptr || found->columns().empty() ? "" : found->columns().front().title();
  }

  std::string describe_source(const source& offered) const override {
    return describe_parts(offered, features_, transforms_);
  }

  void order_rows_by(section& split, std::string_view key) override {
    columns_.add({column::from_job(split, key, column_role::order)});
  }

  bool inspect_file(const std::filesystem::path& file, const lineage& origin) override {
    if (!features_.all().empty())
      return true;
    if (!bind_to_file(columns_, file, reading()))
      return false;
    const auto* const earlier = static_cast<const table_format*>(origin.earlier().get());
    if (earlier != nullptr && origin.continues()) {
      if (!origin.format_1_run())
        columns_.require_same_places(earlier->columns_);
      columns_.adopt_names(earlier->columns_);
    }
    features_ = feature_set(columns_.inputs(), listed_, rules());
    transforms_.bind(features_.numbers(), origin.picks_transforms());
    if (earlier != nullptr) {
      inherit_features(features_, transforms_, earlier->features_, earlier->transforms_, origin);
      keep_history_features(*earlier, origin);
    }
    std::ranges::copy_if(features_.all(), std::back_inserter(learners_), &feature::learns);
    if (origin.request().surveys_features)
      survey_.emplace(features_);
    first_file_ = file;
    return true;
  }

  std::unique_ptr<row_reader> open_rows(const std::filesystem::path& file,
                                        const reading_purpose& purpose) const override {
    table_columns wanted = columns_for(purpose);
    const bool has_witnesses = history_ && purpose.set == "train";
    if (has_witnesses)
      wanted.add(history_->witnesses());
    return open_table(file, std::move(wanted), features_,
                      has_witnesses ? &history_->features : nullptr, reading(), purpose);
  }

  void check_files(std::span<const std::filesystem::path> files,
                   const reading_purpose& purpose) const override {
    check_table_files(files, columns_for(purpose), reading(), purpose);
  }

  std::unique_ptr<file_audit> make_audit(const reading_purpose& purpose) const override {
    const bool applies =
        checks_spelling_ && purpose.knows_key && rules() == reading_rules::canonical;
    return applies ? make_spelling_audit(features_, purpose.knows_key) : nullptr;
  }

  std::size_t number_words() const override { return features_.numbers().size(); }

  std::size_t observed_words() const override {
    std::size_t count = transforms_.is_observing() ? features_.numbers().size() : 0;
    for (const auto& each : learners_)
      count = std::max(count, each->place().word + each->word_count());
    return survey_ ? SIZE_MAX : count;
  }

  void observe(row_words words, float /*weight*/, bool trains) override {
    if (!trains)
      return;
    if (transforms_.is_observing())
      transforms_.observe(words);
    for (const auto& each : learners_)
      each->observe(words);
    if (survey_)
      survey_->observe(words);
  }

  void fit(std::vector<std::string>& notes) override {
    if (const auto large = transforms_.fit(features_.numbers())) {
      notes.push_back(fmt::format(
          "the numeric columns are standardized, since \"{}\" is too large to train on as it is; "
          "data.numeric_transform chooses otherwise",
          excerpt(features_.numbers()[*large].title())));
    }
    std::ranges::for_each(std::exchange(learners_, {}), &feature::fit);
    offer_sources();
  }

  void append(const raw_row& row, batch& out) const override {
    if (!row.features.empty() || !row.image.empty())
      throw bad_input("this model was trained on a table, so a row needs cells and nothing else");
    const ready_row ready{
        inputs_.extract(row, features_, dialect_.numbers_with(","), cells(), notation_), 0, 1};
    sources_of_features_.fill({&ready, 1}, transforms_, out);
    out.labels.push_back(0);
    out.weights.push_back(1);
    ++out.rows;
  }

  data_listing describe() const override { return list_columns(columns_, features_, transforms_); }

  std::vector<std::string> show(const extracted_rows* rows, std::size_t row) const override {
    return show_row(columns_, features_, rows, row);
  }

  void add_survey(job_data& data) const {
    if (!survey_)
      return;
    extracted_rows first;
    open_rows(first_file_, {.set = "train"})->next(surveyed_rows, true, first);
    data.listings.insert(data.listings.end() - (data.listings.empty() ? 0 : 1),
                         survey_->listing(*data.train, first));
  }

 private:
  static constexpr std::size_t surveyed_rows = 16;

  bool reads_label() const { return labels().front().kind() != label_kind::none; }

  table_reading reading() const {
    return {given_format_, dialect_, notation_, cells(), labels(), encoding(), comment(), rules()};
  }

  table_columns columns_for(const reading_purpose& purpose) const {
    const bool trains = purpose.set == "train";
    table_columns wanted = columns_;
    std::erase_if(wanted.all,
                  [&](auto& each) { return each.role == column_role::order && !trains; });
    for (column& each : wanted.all) {
      if (!each.is_input() && !purpose.labelled)
        each.need = column_need::unused;
    }
    return wanted;
  }

  void keep_history_features(const table_format& earlier, const lineage& origin) {
    if (!earlier.history() || earlier.history()->empty())
      return;
    const std::span<const column> inputs = earlier.columns_.inputs();
    history_ = earlier.history_ ? earlier.history_
                                : std::make_shared<history_features>(history_features{
                                      {{inputs.begin(), inputs.end()}}, earlier.features_});
    if (history_->features.is_same(features_) ||
        (!origin.continues() && !history_->shares_column_with(columns_)))
      history_.reset();
  }

  void offer_sources() {
    inputs_ = input_columns(columns_);
    sources_of_features_ = feature_sources(features_);
    set_sources(sources_of_features_.sources());
  }

  void expect_other_files(section& settings) override {
    given_format_ = settings.text("format", "");
    dialect_.header_is_hint = dialect_.separator_is_hint = dialect_.columns_are_hint = true;
    dialect_.read(settings);
    notation_.read(settings);
    columns_.replace_targets(settings);
    checks_spelling_ = check_spelling_option.read(settings);
  }

  void read_only(std::span<const std::string> names) override {
    const std::span<column> inputs = std::span(columns_.all).last(columns_.inputs().size());
    for (column& each : inputs)
      each.need = column_need::unused;
    for (const std::string& name : names) {
      for (const std::size_t input : features_.inputs_of(name))
        inputs[input].need = column_need::required;
    }
  }

  std::string dialect_json() const override { return dialect_.to_json() + notation_.to_json(); }

  std::string schema_json() const override {
    return columns_.to_json() + features_.to_json() + transforms_.to_json();
  }

  std::string describe_extraction() const override {
    const std::span<const column> order = columns_.with_role(column_role::order);
    return fmt::format("{} {}{}{} {} {}", given_format_, columns_.to_json(), features_.to_json(),
                       history_members(), order.empty() ? "" : order.front().to_json(),
                       std::ranges::count(columns_.all, true, &column::refuses_list_texts));
  }

  void add_sources(std::span<const ready_row> rows, batch& out) const override {
    sources_of_features_.fill(rows, transforms_, out);
    if (columns_.with_role(column_role::group).empty())
      return;
    for (const ready_row& row : rows)
      out.groups.push_back(row.words.empty() ? 0 : row.words.back());
  }

  /// Empty if each file's name is to say.
  std::string given_format_;
  csv_dialect dialect_;
  cell_notation notation_;
  table_columns columns_;
  numeric_transforms transforms_;
  /// Those of `data.features`.
  feature_list listed_;
  bool checks_spelling_ = true;
  /// Null while they are the model's own.
  std::shared_ptr<const history_features> history_;

  /// Empty until the columns are bound.
  feature_set features_;
  feature_list learners_;
  std::optional<feature_survey> survey_;
  std::filesystem::path first_file_;

  input_columns inputs_;
  feature_sources sources_of_features_;
};

job_data open_tables(section& options, const lineage& origin) {
  const auto format = std::make_shared<table_format>(options, origin);
  job_data data = scan_rows(format, options, origin);
  format->add_survey(data);
  return data;
}

std::shared_ptr<preprocessor> load_tables(section& saved, reading_rules rules) {
  return std::make_shared<table_format>(saved, rules);
}

}  // namespace

data_format table_data_format(std::string_view name, std::string_view description) {
  return {.name = name,
          .description = description,
          .options = {row_format_options, scan_options, column_options, features_option,
                      numeric_transform_option, standardize_option, check_spelling_option,
                      cell_notation_options, dialect_options},
          .open = open_tables,
          .load = load_tables,
          .stored_name = stored_table_format};
}

data_format csv_data_format() {
  return table_data_format("csv", "A table of text, with a row on each line.");
}

}  // namespace troupe::internal
