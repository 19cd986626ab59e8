#include "learning/data/table/table_types.hpp"

#include <algorithm>
#include <vector>

#include "config/error.hpp"
#include "config/names.hpp"
#include "config/part.hpp"
#include "learning/data/arrow/stored_table.hpp"
#include "learning/data/file_names.hpp"
#include "learning/data/table/table_format.hpp"

namespace troupe::internal {

static std::vector<table_type> table_types() {
  std::vector<table_type> types;
  TROUPE_ADD_PART(types, parquet_table_type);
  TROUPE_ADD_PART(types, arrow_table_type);
  TROUPE_ADD_PART(types, jsonl_table_type);
  return types;
}

const table_type* table_type_of(const std::filesystem::path& file, std::string_view given) {
  static const std::vector<table_type> types = table_types();
  static const table_type stored = stored_table_type();
  if (is_stored_table(file))
    return &stored;
  const auto found = std::ranges::find_if(types, [&](const table_type& type) {
    return given.empty() ? has_suffix(file, type.suffixes) : given == type.name;
  });
  if (found != types.end())
    return &*found;
  if (given.empty() || given == "csv")
    return nullptr;
  std::vector<std::string_view> names{"csv"};
  for (const table_type& type : types)
    names.push_back(type.name);
  throw bad_input("data.format: \"{}\" is no format of tables; {}", excerpt(given),
                  suggest_name(given, names));
}

data_format parquet_data_format() {
  return table_data_format("parquet", "A table in Parquet.");
}

data_format arrow_data_format() {
  return table_data_format("arrow", "A table in Arrow's IPC file or stream format, or Feather.");
}

data_format jsonl_data_format() {
  return table_data_format("jsonl", "A table with a JSON object on each line.");
}

}  // namespace troupe::internal
