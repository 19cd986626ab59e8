#include "learning/storage/model_file.hpp"

#include <algorithm>
#include <optional>

#include "learning/base/safetensors_writer.hpp"
#include "learning/storage/table_storage.hpp"
#include "learning/tables/record_store.hpp"

namespace troupe::internal {
namespace {

/// Reads the keys or the values of tables, each from start to end. Keys and values lie apart in
/// the model, so a table is merged once for each.
class table_tensors {
 public:
  explicit table_tensors(const checkpoint& saved) : saved_(saved) {}

  void read_keys(const table_spec& table, std::size_t first, std::span<std::uint64_t> out) {
    if (first == 0)
      rows_.emplace(saved_, table.name);
    for (std::uint64_t& key : out)
      key = table_words::key(rows_->next());
  }

  void read_values(const table_spec& table, std::size_t first, std::span<float> out) {
    if (first == 0)
      rows_.emplace(saved_, table.name);
    while (!out.empty()) {
      if (rest_of_row_.empty())
        rest_of_row_ = {rows_->next() + table_words::head_words, table.dim};
      const std::size_t count = std::min(out.size(), rest_of_row_.size());
      std::copy_n(rest_of_row_.begin(), count, out.begin());
      rest_of_row_ = rest_of_row_.subspan(count);
      out = out.subspan(count);
    }
  }

 private:
  const checkpoint& saved_;
  std::optional<merged_rows> rows_;
  std::span<const float> rest_of_row_;
};

error unreadable_description(std::string_view place, const error& cause) {
  return bad_input(
      "{}: its metadata is damaged, is from a newer Troupe, or names a layer that this program "
      "has not registered: {}",
      place, cause.what());
}

}  // namespace

void write_model(file_writer& file, const graph& model, std::string_view preprocessing,
                 const checkpoint& values) {
  std::vector<tensor_header> tensors;
  std::vector<tensor_header> keys;
  tensors.reserve(model.parameters.size() + model.tables.size());
  for (const parameter& tensor : model.parameters)
    tensors.push_back({tensor.name, tensor.dimensions});
  for (const table_spec& table : model.tables) {
    const table_record* const stored = values.find_table(table.name);
    if (stored == nullptr || stored->dim != table.dim) {
      throw failure("checkpoint {} lacks table {} of dim {}", values.folder().string(), table.name,
                    table.dim);
    }
    const auto rows = static_cast<std::int64_t>(values.table_rows(table.name));
    keys.push_back({table.name + ".keys", {rows}});
    tensors.push_back({table.name + ".values", {rows, table.dim}});
  }
  table_tensors columns(values);
  // `format` tells the safetensors libraries that the layout is PyTorch's.
  write_safetensors(
      file, tensors,
      {{"format", "pt"},
       {checksum_key, ""},
       {"troupe.format", model_format},
       {"troupe.model", model.canonical},
       {std::string(preprocessing_key), std::string(preprocessing)}},
      [&](std::size_t index, std::size_t first, std::span<float> out) {
        if (index < model.parameters.size())
          values.read(tensors[index].name, values_field, first, out);
        else
          columns.read_values(model.tables[index - model.parameters.size()], first, out);
      },
      keys,
      [&](std::size_t index, std::size_t first, std::span<std::uint64_t> out) {
        columns.read_keys(model.tables[index], first, out);
      });
}

void write_model(const std::filesystem::path& file, const graph& model,
                 std::string_view preprocessing, const checkpoint& values) {
  file_writer out(file);
  write_model(out, model, preprocessing, values);
  out.sync_and_close();
}

std::string preprocessing_of(const safetensors_file& file) {
  const auto found = file.metadata().find(std::string(preprocessing_key));
  return found == file.metadata().end() ? "" : found->second;
}

std::shared_ptr<const preprocessor> read_preprocessing(std::string_view place,
                                                       std::string_view text) {
  try {
    return load_preprocessor(text);
  } catch (const error& cause) {
    throw unreadable_description(place, cause);
  }
}

graph read_graph(std::string_view place, std::string_view text, const preprocessor& preprocessing) {
  try {
    return build_graph(read_model(section::parse(text, "troupe.model")), preprocessing);
  } catch (const error& cause) {
    throw unreadable_description(place, cause);
  }
}

}  // namespace troupe::internal
