// The `csv` format: a row of cells on each line, which give the sources `numeric` and
// `categorical`.

#define XXH_INLINE_ALL
#include <xxhash.h>

#include <algorithm>
#include <limits>
#include <utility>

#include "config/names.hpp"
#include "learning/data/csv/csv_parser.hpp"
#include "learning/data/csv/transforms.hpp"
#include "learning/data/formats.hpp"
#include "learning/data/text/unicode.hpp"

namespace troupe::internal {
namespace {

std::uint64_t hash_text(std::string_view text, std::uint64_t seed) {
  return XXH3_64bits_withSeed(text.data(), text.size(), seed);
}

class csv_format final : public text_format {
 public:
  csv_format(section& options, label_kind kind)
      : text_format(label_map(options, kind)),
        columns_(table_columns::from_job(options, reads_label())),
        transforms_(numeric_transforms::from_job(options)) {
    read_dialect(options);
    const auto named = std::ranges::find_if(columns_.all, [](auto& each) { return !each.index; });
    if (dialect_.header == false && dialect_.columns.empty() && named != columns_.all.end()) {
      throw options.refuse(named->key(), fmt::format("\"{}\" is a name, but data.header is false; "
                                                     "name the columns in data.columns, or give "
                                                     "an index",
                                                     excerpt(named->name)));
    }
  }

  explicit csv_format(section saved)
      : text_format(label_map(saved.child("labels"))),
        columns_(table_columns::from_saved(saved, reads_label())),
        transforms_(numeric_transforms::from_saved(saved, numeric().size())),
        bound_(true) {
    saved.require("format");
    read_dialect(saved);
    saved.finish();
    settle();
  }

  std::string_view name() const override { return "csv"; }
  bool has_weights() const override { return !columns_.with_role(column_role::weight).empty(); }

  std::vector<std::string> columns() const override {
    std::vector<std::string> titles;
    for (std::size_t input = 0; input < input_titles_.size(); ++input) {
      if (inputs_by_title_.lower_bound(fold_name(input_titles_[input]))->second == input)
        titles.push_back(input_titles_[input]);
    }
    return titles;
  }

  void meet(text_file& file) override {
    if (bound_)
      return;
    if (dialect_.columns.empty()) {
      const auto layout = find_layout(file, expectation(true));
      if (!layout)
        return;
      columns_.bind(layout->names, true);
      if (std::ranges::any_of(columns_.all, [](auto& each) { return each.index.has_value(); }))
        columns_.width = layout->width;
    } else {
      columns_.bind(dialect_.columns, false);
    }
    transforms_.bind(numeric());
    if (const auto* const before = static_cast<const csv_format*>(earlier())) {
      columns_.keep(before->columns_);
      transforms_.keep(before->transforms_, numeric());
    }
    bound_ = true;
  }

  std::unique_ptr<row_parser> detect(text_file& file, reading_purpose purpose) const override {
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

  void settle() override {
    transforms_.settle();
    for (const column& each : columns_.all) {
      if (each.is_input())
        input_titles_.push_back(each.title());
    }
    for (std::size_t input = 0; input < input_titles_.size(); ++input)
      inputs_by_title_.emplace(fold_name(input_titles_[input]), input);
    source fields{"categorical", {std::ssize(categorical())}, source_kind::keys};
    for (const column& each : categorical()) {
      seeds_.push_back(
          hash_text(each.name.empty() ? std::to_string(seeds_.size()) : fold_name(each.name), 0));
      fields.field_names.push_back(each.title());
    }
    std::vector<source> sources;
    if (!numeric().empty())
      sources.push_back({"numeric", {std::ssize(numeric())}});
    if (!categorical().empty())
      sources.push_back(std::move(fields));
    set_sources(std::move(sources));
  }

  void append(const raw_row& row, batch& out) const override {
    if (!row.features.empty() || !row.image.empty())
      throw bad_input("this model was trained on CSV data, so a row needs cells and nothing else");
    thread_local parsed_row parsed;
    find_cells(row, parsed.cells);
    const std::size_t count = numeric().size();
    parsed.numbers.resize(count);
    const decimal_style style = dialect_.numbers_with(',');
    for (std::size_t field = 0; field < count; ++field) {
      const parsed_number number = dialect_.number(parsed.cells[field], style);
      if (number.status > number_status::missing) {
        throw bad_input("column \"{}\": {}", excerpt(input_titles_[field]),
                        why_no_number(parsed.cells[field], style));
      }
      parsed.numbers[field] = number.status == number_status::fine
                                  ? number.value
                                  : std::numeric_limits<double>::quiet_NaN();
    }
    parsed.categories.assign(parsed.cells.begin() + static_cast<std::ptrdiff_t>(count),
                             parsed.cells.end());
    parsed.has_line_ends = true;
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
      cells.push_back(excerpt(label(row->label_text, row->label_number).spelling()));
    if (has_weights())
      cells.push_back(fmt::format("{}", row->weight));
    for (const double number : row->numbers)
      cells.push_back(std::isnan(number) ? "missing" : fmt::format("{}", number));
    for (const std::string_view category : row->categories)
      cells.push_back(fmt::format("\"{}\"", excerpt(unify_line_ends(category))));
    return cells;
  }

 private:
  std::span<const column> numeric() const { return columns_.with_role(column_role::numeric); }
  std::span<const column> categorical() const {
    return columns_.with_role(column_role::categorical);
  }

  bool reads_label() const { return labels().kind() != label_kind::none; }

  csv_expectation expectation(bool labelled) const {
    return {dialect_, columns_, labels(), comment(), labelled};
  }

  std::unique_ptr<text_format> clone() const override {
    return std::make_unique<csv_format>(*this);
  }

  void expect_other_files() override {
    dialect_.header_is_hint = dialect_.separator_is_hint = true;
  }

  void read_dialect(section& options) override {
    text_format::read_dialect(options);
    dialect_.read(options);
  }

  std::string dialect_json() const override {
    return text_format::dialect_json() + dialect_.to_json();
  }
  std::string schema_json() const override { return columns_.to_json() + transforms_.to_json(); }

  void add_sources(const parsed_row& row, batch& out) const override {
    if (!row.numbers.empty()) {
      std::vector<float>& values = out.sources.front();
      values.resize(values.size() + row.numbers.size());
      transforms_.apply(row.numbers, &values[values.size() - row.numbers.size()]);
    }
    if (seeds_.empty())
      return;
    key_rows& keys = out.keys.back();
    for (std::uint32_t field = 0; field < seeds_.size() && row.weight != 0; ++field) {
      const std::string_view text = row.categories[field];
      const bool as_it_is = !row.has_line_ends || text.find('\r') == std::string_view::npos;
      keys.entries.push_back({as_it_is ? hash_text(text, seeds_[field])
                                       : hash_text(unify_line_ends(text), seeds_[field]),
                              1, field});
    }
    keys.ends.push_back(keys.entries.size());
  }

  /// The trimmed text of each input. A null view stands for one that is not yet found.
  void find_cells(const raw_row& row, std::vector<std::string_view>& out) const {
    out.assign(input_titles_.size(), {});
    for (const auto& [title, text] : row.cells) {
      const auto found = inputs_by_title_.equal_range(fold_name(title));
      for (auto input = found.first; input != found.second; ++input) {
        if (out[input->second].data() != nullptr)
          throw bad_input("column \"{}\": the row has it twice; keep one", excerpt(title));
        out[input->second] = text.empty() ? "" : trim(text);
      }
    }
    for (std::size_t input = 0; input < out.size(); ++input) {
      if (out[input].data() == nullptr) {
        throw bad_input(
            "column \"{}\": the row does not have it; give an empty text for a missing "
            "value",
            excerpt(input_titles_[input]));
      }
    }
  }

  csv_dialect dialect_;
  table_columns columns_;
  numeric_transforms transforms_;
  bool bound_ = false;

  /// Of the numeric columns, and then of the categorical ones.
  std::vector<std::string> input_titles_;
  /// By folded title. A column may be both numeric and categorical.
  std::multimap<std::string, std::size_t> inputs_by_title_;
  /// For each categorical column.
  std::vector<std::uint64_t> seeds_;
};

}  // namespace

job_data open_csv(section& options, const data_request& request) {
  return scan_text(std::make_shared<csv_format>(options, request.labels), options, request);
}

std::shared_ptr<const preprocessor> load_csv(std::string_view json) {
  return std::make_shared<csv_format>(section::parse(json, std::string(preprocessing_key)));
}

}  // namespace troupe::internal
