// The formats `parquet` and `arrow`. The reader process tells them apart by their first bytes.

#include <algorithm>
#include <map>
#include <optional>
#include <system_error>
#include <utility>

#include "config/names.hpp"
#include "learning/data/arrow/arrow_file.hpp"
#include "learning/data/columns/column_names.hpp"
#include "learning/data/columns/table_reader.hpp"

namespace troupe::internal {
namespace {

/// For each wanted column its place in the schema, if it has one.
std::vector<std::optional<std::uint32_t>> find_stored_columns(const arrow_file& file,
                                                              const table_request& request) {
  const std::vector<stored_column>& columns = file.schema().columns;
  std::vector<std::string> names(columns.size());
  std::ranges::transform(columns, names.begin(), &stored_column::name);
  const name_index index(names);
  std::vector<std::optional<std::uint32_t>> places;
  for (const wanted_column& wanted : request.columns) {
    const auto place = index.find(wanted.name);
    if (!place && wanted.is_required) {
      throw bad_input("{}: has {} (for {})", file.name(), no_such_column(wanted.name, names),
                      wanted.key);
    }
    if (index.is_repeated(wanted.name)) {
      throw bad_input("{}: has several columns \"{}\" (for {}); rename all but one", file.name(),
                      excerpt(wanted.name), wanted.key);
    }
    if (place && columns[*place].shape == arrow_protocol::column_shape::meaningless) {
      throw bad_input(
          "{}, column \"{}\": its type {} has no meaning as a feature (for {}); use numbers, "
          "texts, "
          "dates or times, or one list of them, and name a struct's field as \"struct.field\"",
          file.name(), excerpt(wanted.name), columns[*place].type_name, wanted.key);
    }
    places.emplace_back(place);
  }
  return places;
}

/// A struct's fields stand in its place.
std::vector<std::string> innermost_names(const stored_schema& schema) {
  std::vector<std::string> names;
  bool may_be_struct = false;
  for (const stored_column& column : schema.columns) {
    if (may_be_struct && column.name.starts_with(names.back() + '.'))
      names.pop_back();
    names.push_back(column.name);
    may_be_struct = column.shape == arrow_protocol::column_shape::meaningless;
  }
  return names;
}

template <class Value>
void copy_part(const std::vector<Value>& all, range part, std::vector<Value>& out) {
  if (!all.empty())
    out.assign(all.begin() + part.first, all.begin() + part.end());
}

/// `out` is empty.
void copy_rows(const typed_column& all, range rows, typed_column& out) {
  const std::size_t first = all.values_of(rows.first).first;
  const range values{first, all.values_of(rows.end() - 1).end() - first};
  out.type = all.type;
  copy_part(all.texts, values, out.texts);
  copy_part(all.integers, values, out.integers);
  copy_part(all.reals, values, out.reals);
  copy_part(all.nulls, values, out.nulls);
  copy_part(all.shapes, rows, out.shapes);
  copy_part(all.ends, rows, out.ends);
  for (std::uint32_t& end : out.ends)
    end -= static_cast<std::uint32_t>(first);
}

class arrow_table_reader final : public table_reader {
 public:
  arrow_table_reader(const std::filesystem::path& file, const table_request& request)
      : file_(file, request.allowed),
        wanted_(request.columns),
        known_names_(request.known_names()),
        groups_{0, file_.schema().groups.size()} {
    for (std::size_t wanted = 0; const auto& place : find_stored_columns(file_, request)) {
      if (place) {
        places_.push_back(*place);
        found_.push_back(wanted);
      }
      ++wanted;
    }
  }

  file_description describe() const override {
    const std::vector<std::string> names = innermost_names(file_.schema());
    return {.name = file_.name(),
            .unit = "row",
            .layout = fmt::format("{}, {}", count_of(names.size(), "typed column"),
                                  count_of(file_.schema().groups.size(), "row group")),
            .notes = note_ignored_columns(names, known_names_)};
  }

  std::vector<file_piece> cut(std::uint64_t bytes) const override {
    std::vector<file_piece> pieces{{0, 0, 0}};
    for (const stored_group& group : file_.schema().groups) {
      if (const file_piece last = pieces.back();
          !file_.is_copy() && last.end > last.first && last.bytes + group.bytes / 2 > bytes)
        pieces.push_back({last.end, last.end, 0});
      ++pieces.back().end;
      pieces.back().bytes += group.bytes;
    }
    return pieces;
  }

  void seek(const file_piece& piece, std::uint64_t first_line) override {
    const std::size_t count = file_.schema().groups.size();
    if (piece.first > std::min(piece.end, count) || (piece.end > count && piece.end != UINT64_MAX))
      throw bad_input("{}: has changed while it was being read", file_.name());
    groups_ = {piece.first, std::min(piece.end, count) - piece.first};
    first_row_ = first_line;
    rows_ = 0;
    held_ = {};
    is_started_ = false;
  }

  piece_report report() const override {
    return {.first = groups_.first, .end = groups_.end(), .lines = rows_};
  }

  row_status next(std::size_t most, bool /*waits*/, column_batch& out) override {
    out.clear(wanted_.size());
    if (!std::exchange(is_started_, true))
      file_.start(groups_, places_, std::max<std::size_t>(most, 1024));
    if (held_.count == 0) {
      if (!file_.next(batch_))
        return row_status::end;
      held_ = {0, batch_.rows};
    }
    const range rows{held_.first, std::min(held_.count, most)};
    held_ = {rows.end(), held_.count - rows.count};
    for (std::size_t column = 0; column < found_.size(); ++column) {
      if (rows.count == batch_.rows)
        std::swap(batch_.columns[column], out.columns[found_[column]]);
      else
        copy_rows(batch_.columns[column], rows, out.columns[found_[column]]);
    }
    for (std::size_t row = 0; row < rows.count; ++row)
      out.lines.push_back(first_row_ + rows_++);
    add_problems(rows, out.problems);
    return row_status::row;
  }

  bool has_column(std::size_t wanted) const override {
    return std::ranges::binary_search(found_, wanted);
  }

  std::string column_title(std::size_t wanted) const override {
    return fmt::format("column \"{}\"", excerpt(wanted_[wanted].name));
  }

 private:
  void add_problems(range rows, std::vector<row_problem>& out) const {
    for (const garbled_cell& cell : batch_.garbled) {
      const auto row = static_cast<std::uint32_t>(cell.row - rows.first);
      if (cell.row < rows.first || cell.row >= rows.end() ||
          (!out.empty() && out.back().row == row))
        continue;
      out.push_back({.column = column_title(found_[cell.column]),
                     .reason =
                         "holds a zero byte, or bytes that are no characters of UTF-8; correct "
                         "them, or store the column as binary",
                     .row = row});
    }
  }

  arrow_file file_;
  std::vector<wanted_column> wanted_;
  std::vector<std::string> known_names_;
  /// For each column that is read, its place in the schema and in `wanted_`.
  std::vector<std::uint32_t> places_;
  std::vector<std::size_t> found_;

  range groups_;
  std::uint64_t first_row_ = 1;
  std::uint64_t rows_ = 0;
  bool is_started_ = false;
  decoded_batch batch_;
  /// The rows of `batch_` that have not been given yet.
  range held_;
};

std::unique_ptr<table_reader> open_arrow_table(const std::filesystem::path& file,
                                               const table_request& request) {
  return std::make_unique<arrow_table_reader>(file, request);
}

std::vector<std::string> arrow_column_names(const std::filesystem::path& file,
                                            const table_request& request) {
  return innermost_names(arrow_file(file, request.allowed).schema());
}

/// What no other type can mean the same as. Nothing for a text, which may spell any type or a list.
std::optional<std::pair<bool, arrow_protocol::column_shape>> meaning_of(
    const stored_column& column) {
  using arrow_protocol::wire_type;
  if (arrow_protocol::is_sent_as_text(column.type))
    return std::nullopt;
  return std::pair{column.type == wire_type::date || column.type == wire_type::timestamp,
                   column.shape};
}

/// Reads only the files' footers, so that a bad last file is refused before the others are read.
void check_arrow_files(std::span<const std::filesystem::path> files, const table_request& request) {
  std::map<std::size_t, std::pair<std::string, stored_column>> first_uses;
  for (const std::filesystem::path& path : files) {
    std::error_code ignored;
    if (files.size() == 1 || !std::filesystem::is_regular_file(path, ignored))
      continue;
    const arrow_file file(path, request.allowed);
    const auto places = find_stored_columns(file, request);
    for (std::size_t wanted = 0; wanted < places.size(); ++wanted) {
      if (!places[wanted] || !meaning_of(file.schema().columns[*places[wanted]]))
        continue;
      const stored_column& column = file.schema().columns[*places[wanted]];
      const auto& [first_file, first] =
          first_uses.try_emplace(wanted, file.name(), column).first->second;
      if (meaning_of(first) != meaning_of(column)) {
        throw bad_input("{}, column \"{}\": its type is {}, but {} in {}; write both with one type",
                        file.name(), excerpt(column.name), column.type_name, first.type_name,
                        first_file);
      }
    }
  }
}

}  // namespace

table_type parquet_table_type() {
  return {"parquet", ".parquet .parq .pq", open_arrow_table, arrow_column_names, check_arrow_files};
}

table_type arrow_table_type() {
  return {"arrow", ".arrow .arrows .feather .ipc", open_arrow_table, arrow_column_names,
          check_arrow_files};
}

}  // namespace troupe::internal
