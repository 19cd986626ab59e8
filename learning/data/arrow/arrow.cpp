// The formats `parquet` and `arrow`. The reader process tells them apart by their first bytes.

#include <map>
#include <optional>
#include <utility>

#include "config/error.hpp"
#include "config/names.hpp"
#include "learning/data/arrow/arrow_file.hpp"
#include "learning/data/columns/table_reader.hpp"
#include "learning/store/any_path.hpp"

namespace troupe::internal {
namespace {

std::unique_ptr<table_reader> open_arrow_table(const std::filesystem::path& file,
                                               const table_request& request) {
  return read_groups(std::make_unique<arrow_file>(file, request.allowed), request);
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
    if (files.size() == 1 || !can_be_read_again(path))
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
