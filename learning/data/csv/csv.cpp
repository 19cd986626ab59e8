// The `csv` format: a row of cells on each line, which give the sources `numeric` and
// `categorical`.

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <limits>
#include <utility>

#include "config/names.hpp"
#include "learning/data/csv/column_names.hpp"
#include "learning/data/csv/csv_parser.hpp"
#include "learning/data/csv/input_columns.hpp"
#include "learning/data/csv/spelling_audit.hpp"
#include "learning/data/csv/transforms.hpp"
#include "learning/data/formats.hpp"

namespace troupe::internal {
namespace {

constexpr std::string_view csv_format_name = "csv";

constexpr boolean_option check_spelling_option{
    "check_spelling",
    "Whether to refuse a file whose unknown categories are known ones in another spelling.", true};

class csv_format final : public text_format {
 public:
  csv_format(section& options, const lineage& origin)
      : text_format(options, origin),
        columns_(table_columns::from_job(options, reads_label())),
        transforms_(numeric_transforms::from_job(options)),
        checks_spelling_(check_spelling_option.read(options)) {
    dialect_.read(options);
    const auto named = std::ranges::find_if(columns_.all, [](auto& each) { return !each.index; });
    if (dialect_.header == false && dialect_.columns.empty() && named != columns_.all.end()) {
      throw options.refuse(named->key(), fmt::format("\"{}\" is a name, but data.header is false; "
                                                     "name the columns in data.columns, or give "
                                                     "an index",
                                                     excerpt(named->name)));
    }
  }

  csv_format(section& saved, reading_rules rules)
      : text_format(saved, rules),
        columns_(table_columns::from_saved(saved, reads_label())),
        transforms_(numeric_transforms::from_saved(saved, numeric().size())),
        bound_(true) {
    dialect_.read(saved);
    saved.finish();
    offer_sources();
  }

  std::string_view name() const override { return csv_format_name; }

  std::string describe_source(const source& offered) const override {
    std::vector<std::string> parts;
    for (const column& each : offered.kind == source_kind::keys ? categorical() : numeric()) {
      parts.push_back(
          each.role == column_role::numeric
              ? fmt::format("{} ({})", fold_name(each.title()), transforms_.name(parts.size()))
              : fold_name(each.title()));
    }
    return fmt::format("{}", fmt::join(parts, ", "));
  }

  std::vector<std::string> columns() const override { return inputs_.distinct_titles(); }

  void inspect_file(text_file& file, const lineage& origin) override {
    if (bound_)
      return;
    const bool is_listed = !dialect_.columns.empty();
    if (is_listed)
      columns_.bind(dialect_.columns, false, rules());
    const auto layout = find_layout(file, expectation(true));
    if (!is_listed && !layout)
      return;
    if (!is_listed)
      columns_.bind(layout->names, true, rules());
    const bool has_indices =
        std::ranges::any_of(columns_.all, [](auto& each) { return each.index.has_value(); });
    columns_.width = has_indices && !is_listed ? layout->width : 0;
    columns_.has_row_numbers = layout && layout->has_row_numbers && (has_indices || is_listed) &&
                               rules() == reading_rules::canonical;
    transforms_.bind(numeric(), origin.picks_transforms());
    if (const auto* const earlier = static_cast<const csv_format*>(origin.earlier().get()))
      origin.continues() ? keep(*earlier, origin) : borrow(*earlier, origin);
    bound_ = true;
  }

  std::unique_ptr<row_parser> detect(text_file& file,
                                     const reading_purpose& purpose) const override {
    const csv_expectation expected = expectation(purpose.labelled);
    auto layout = find_layout(file, expected);
    if (!layout)
      return nullptr;
    file.skip(layout->head_bytes);
    return make_csv_parser(std::move(*layout), expected, purpose, file);
  }

  void observe(const parsed_row& row, bool trains) override {
    if (trains)
      transforms_.observe(row.numbers);
  }

  void forget_rows() override { transforms_.forget_rows(); }

  std::unique_ptr<file_audit> make_audit(const reading_purpose& purpose) const override {
    const bool applies = checks_spelling_ && purpose.knows_key && bound_ &&
                         !categorical().empty() && rules() == reading_rules::canonical;
    return applies ? make_spelling_audit(categorical(), purpose.knows_key) : nullptr;
  }

  void fit(std::vector<std::string>& notes) override {
    if (const auto large = transforms_.fit(numeric())) {
      notes.push_back(fmt::format(
          "the numeric columns are standardized, since \"{}\" is too large to train on as it is; "
          "data.numeric_transform chooses otherwise",
          excerpt(numeric()[*large].title())));
    }
    offer_sources();
  }

  void append(const raw_row& row, batch& out) const override {
    if (!row.features.empty() || !row.image.empty())
      throw bad_input("this model was trained on CSV data, so a row needs cells and nothing else");
    thread_local parsed_row parsed;
    inputs_.find_cells(row, parsed.cells);
    parsed.respelt.clear();
    const std::size_t count = numeric().size();
    parsed.numbers.resize(count);
    const decimal_style style = dialect_.numbers_with(",");
    for (std::size_t field = 0; field < count; ++field) {
      const parsed_number number = cells().number(parsed.cells[field], style);
      if (number.status > number_status::missing) {
        throw bad_input("column \"{}\": {}", excerpt(inputs_.titles()[field]),
                        why_no_number(parsed.cells[field], style));
      }
      parsed.numbers[field] = number.status == number_status::fine
                                  ? number.value
                                  : std::numeric_limits<double>::quiet_NaN();
    }
    parsed.categories.assign(parsed.cells.begin() + static_cast<std::ptrdiff_t>(count),
                             parsed.cells.end());
    for (std::size_t field = 0; field < parsed.categories.size(); ++field) {
      std::string_view& text = parsed.categories[field];
      if (cells().respell({&text, 1}, text, style, parsed.respelt))
        throw bad_input("column \"{}\": {}", excerpt(inputs_.titles()[count + field]),
                        why_rounded(text));
    }
    add_row(parsed, 0, out);
  }

  data_listing describe() const override {
    data_listing listing{"Columns", {{"column", "role", "read as"}}};
    std::size_t field = 0;
    for (const column& each : columns_.all) {
      listing.rows.push_back({excerpt(each.title()), std::string(each.key()),
                              each.role == column_role::numeric ? transforms_.describe(field++)
                              : each.is_input()                 ? "a key for each text"
                                                                : "-"});
    }
    return listing;
  }

  std::vector<std::string> show(const parsed_row* row) const override {
    std::vector<std::string> cells;
    if (row == nullptr) {
      for (const column& each : columns_.all)
        cells.push_back(excerpt(each.title()));
      return cells;
    }
    if (reads_label())
      cells.push_back(show_label(*row));
    if (!columns_.with_role(column_role::weight).empty())
      cells.push_back(fmt::format("{}", row->weight));
    for (const double number : row->numbers)
      cells.push_back(std::isnan(number) ? "missing" : fmt::format("{}", number));
    for (const std::string_view category : row->categories)
      cells.push_back(fmt::format("\"{}\"", excerpt(category)));
    return cells;
  }

 private:
  std::span<const column> numeric() const { return columns_.with_role(column_role::numeric); }
  std::span<const column> categorical() const {
    return columns_.with_role(column_role::categorical);
  }

  bool reads_label() const { return labels().kind() != label_kind::none; }

  csv_expectation expectation(bool labelled) const {
    return {dialect_, columns_, labels(), cells(), comment(), rules(), labelled, weights_};
  }

  std::unique_ptr<text_format> clone() const override {
    return std::make_unique<csv_format>(*this);
  }

  void keep(const csv_format& earlier, const lineage& origin) {
    if (!origin.format_1_run())
      columns_.require_same_places(earlier.columns_);
    columns_.keep_inputs(earlier.columns_);
    for (std::size_t field = 0; field < numeric().size(); ++field) {
      if (transforms_.inherit(field, earlier.transforms_, field, origin))
        continue;
      throw bad_input(
          "data.numeric_transform: is {} for \"{}\", but the run that this one continues has {}; "
          "keep that",
          transforms_.name(field), excerpt(numeric()[field].title()),
          earlier.transforms_.name(field));
    }
  }

  void borrow(const csv_format& earlier, const lineage& origin) {
    for (std::size_t field = 0; field < numeric().size(); ++field) {
      // Numeric columns come first among the inputs.
      const auto found = earlier.inputs_.find(numeric()[field].title());
      if (found && *found < earlier.numeric().size())
        transforms_.inherit(field, earlier.transforms_, *found, origin);
    }
  }

  void offer_sources() {
    inputs_ = input_columns(columns_);
    keys_ = make_key_hasher(categorical(), rules());
    const std::vector<std::string>& titles = inputs_.titles();
    std::vector<source> sources;
    if (!numeric().empty())
      sources.push_back({"numeric", {std::ssize(numeric())}});
    if (!categorical().empty()) {
      sources.push_back({"categorical", {std::ssize(categorical())}, source_kind::keys});
      for (const std::string& title : std::span{titles}.last(categorical().size()))
        sources.back().parts.push_back({title});
    }
    set_sources(std::move(sources));
  }

  void expect_other_files(section& settings) override {
    dialect_.header_is_hint = dialect_.separator_is_hint = dialect_.columns_are_hint = true;
    dialect_.read(settings);
    columns_.replace_targets(settings);
    checks_spelling_ = check_spelling_option.read(settings);
    if (const std::string_view weight = column{column_role::weight}.key(); !settings.has(weight))
      weights_ = settings.is_removed(weight) ? weight_use::ignored : weight_use::if_present;
  }

  std::string dialect_json() const override { return dialect_.to_json(); }
  std::string schema_json() const override { return columns_.to_json() + transforms_.to_json(); }

  void add_sources(const parsed_row& row, batch& out) const override {
    if (!row.numbers.empty()) {
      std::vector<float>& values = out.sources.front();
      values.resize(values.size() + row.numbers.size());
      transforms_.apply(row.numbers, &values[values.size() - row.numbers.size()]);
    }
    if (row.categories.empty())
      return;
    key_rows& keys = out.keys.back();
    if (row.weight != 0)
      keys_.append_keys(row.categories, keys.entries);
    keys.ends.push_back(keys.entries.size());
  }

  csv_dialect dialect_;
  table_columns columns_;
  numeric_transforms transforms_;
  bool checks_spelling_ = true;
  weight_use weights_ = weight_use::required;
  bool bound_ = false;

  input_columns inputs_;
  key_hasher keys_;
};

job_data open_csv(section& options, const lineage& origin) {
  return scan_text(std::make_shared<csv_format>(options, origin), options, origin);
}

std::shared_ptr<preprocessor> load_csv(section& saved, reading_rules rules) {
  return std::make_shared<csv_format>(saved, rules);
}

}  // namespace

data_format csv_data_format() {
  return {.name = csv_format_name,
          .description = "A table, which gives the sources numeric and categorical.",
          .options = {text_format_options, column_options, numeric_transform_option,
                      check_spelling_option, dialect_options},
          .open = open_csv,
          .load = load_csv};
}

}  // namespace troupe::internal
