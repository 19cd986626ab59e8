#include "learning/scoring/column_converter.hpp"

#include <algorithm>
#include <utility>

#include "learning/data/columns/column_rows.hpp"
#include "learning/data/text/row_format.hpp"

namespace troupe::internal {

/// What a converter's reader asks for, and what it has yet to read.
struct handed_rows {
  std::vector<wanted_column> columns;
  const column_batch* cells = nullptr;
  std::size_t rows_read = 0;
  std::size_t problems_read = 0;
};

/// Its rows end with those of each call, and then go on.
class handed_reader final : public table_reader {
 public:
  explicit handed_reader(handed_rows& handed) : handed_(handed) {}

  file_description describe() const override { return {.unit = "row"}; }
  std::vector<file_piece> cut(std::uint64_t /*bytes*/) const override { return {file_piece{}}; }
  void seek(const file_piece& /*piece*/, std::uint64_t /*first_line*/) override {}
  piece_report report() const override { return {}; }
  bool has_column(std::size_t /*wanted*/) const override { return true; }

  std::string column_title(std::size_t wanted) const override {
    return handed_.columns[wanted].name;
  }

  row_status next(std::size_t most, bool /*waits*/, column_batch& out) override {
    const column_batch& all = *handed_.cells;
    const range rows{handed_.rows_read, std::min(most, all.size() - handed_.rows_read)};
    if (rows.count == 0)
      return row_status::end;
    out.clear(handed_.columns.size());
    for (std::size_t column = 0; column < handed_.columns.size(); ++column)
      copy_rows(all.columns[column], rows, out.columns[column]);
    out.lines.assign(all.lines.begin() + rows.first, all.lines.begin() + rows.end());
    std::size_t& problem = handed_.problems_read;
    for (; problem < all.problems.size() && all.problems[problem].row < rows.end(); ++problem)
      out.problems.emplace_back(all.problems[problem]).row -=
          static_cast<std::uint32_t>(rows.first);
    handed_.rows_read = rows.end();
    return row_status::row;
  }

 private:
  handed_rows& handed_;
};

class handed_table final : public table_source {
 public:
  explicit handed_table(handed_rows& handed) : handed_(handed) {}

  std::string name() const override { return {}; }

  /// So a column that the model knows by its index alone has that index for a name.
  std::vector<std::string> column_names() const override { return {}; }

  std::unique_ptr<table_reader> open(const table_request& request) const override {
    handed_.columns = request.columns;
    return std::make_unique<handed_reader>(handed_);
  }

 private:
  handed_rows& handed_;
};

struct column_converter::state {
  handed_rows handed;
  handed_table table{handed};
  std::unique_ptr<const row_format> format;
  std::unique_ptr<row_reader> reader;
  extracted_rows rows;
  std::vector<ready_row> ready;
};

column_converter::column_converter(const saved_model& saved,
                                   const std::vector<std::string>& features, section settings)
    : state_(std::make_unique<state>()) {
  const auto* const format = dynamic_cast<const row_format*>(saved.preprocessing.get());
  if (format == nullptr || format->columns().empty()) {
    throw bad_input("this model was trained on {} data, which has no columns",
                    saved.preprocessing->name());
  }
  state_->format = format->for_scoring(settings, features);
  settings.finish();
  state_->reader = state_->format->open_rows({}, {.labelled = false, .table = &state_->table});
}

column_converter::~column_converter() = default;

const std::vector<wanted_column>& column_converter::columns() const {
  return state_->handed.columns;
}

std::vector<row_problem> column_converter::append(const column_batch& cells, batch& out) {
  auto& [handed, table, format, reader, rows, ready] = *state_;
  handed.cells = &cells;
  handed.rows_read = handed.problems_read = 0;
  std::vector<row_problem> problems;
  for (std::uint32_t done = 0; reader->next(SIZE_MAX, true, rows) == row_status::row;
       done += static_cast<std::uint32_t>(rows.size())) {
    ready.clear();
    for (std::size_t row = 0; row < rows.size(); ++row)
      ready.push_back({rows.words_of(row), 0, rows.weights[row]});
    format->finish(ready, out);
    for (row_problem& problem : rows.problems)
      problems.emplace_back(std::move(problem)).row += done;
  }
  return problems;
}

}  // namespace troupe::internal
