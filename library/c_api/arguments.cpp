#include "library/c_api/arguments.hpp"

#include "config/job.hpp"
#include "config/json_text.hpp"

namespace troupe::internal {

section read_call_options(const char* text) {
  return text == nullptr ? section() : section::parse(text);
}

std::vector<std::string> read_call_texts(section& options, std::string_view key) {
  std::vector<std::string> texts;
  for (section& item : options.items(key))
    texts.push_back(item.text({}));
  return texts;
}

section read_call_settings(const char* text) {
  const json given = text == nullptr ? json::object() : parse_json(text, "data", "data");
  if (!given.is_object())
    throw bad_input("data: expected an object, but found {}", describe(given));
  std::vector<std::string> settings;
  for (const auto& [key, value] : given.get_ref<const json::object_t&>())
    settings.push_back(fmt::format("data.{}={}", key, to_text(value)));
  return read_data_settings(settings);
}

row_input input_of_call(const troupe_rows& rows) {
  if ((rows.table == nullptr) == (rows.path_count == 0))
    throw bad_input("the rows must be either a table, or at least one path");
  std::vector<std::filesystem::path> files;
  for (std::size_t number = 0; number < rows.path_count; ++number)
    files.emplace_back(required(required(rows.paths, "paths")[number], "paths"));
  row_input input = rows.table != nullptr ? row_input(rows.table->rows) : row_input(files);
  input.before_batch = [stop = rows.stop] { stop_if_asked(stop); };
  return input;
}

}  // namespace troupe::internal
