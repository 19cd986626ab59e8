#include "learning/storage/model_file.hpp"

#include <algorithm>

#include "learning/base/safetensors_writer.hpp"
#include "learning/storage/table_export.hpp"

namespace troupe::internal {
namespace {

constexpr std::size_t exported_piece_elements = std::size_t{1} << 18U;

void export_parameters(const graph& model, const checkpoint& saved, safetensors_writer& out) {
  std::vector<float> piece;
  for (std::size_t index = 0; index < model.parameters.size(); ++index) {
    const parameter& tensor = model.parameters[index];
    const std::size_t count = element_count(tensor.dimensions);
    for (std::size_t first = 0; first < count; first += piece.size()) {
      piece.resize(std::min(exported_piece_elements, count - first));
      saved.read(tensor.name, values_field, first, piece);
      out.write(index, first, piece);
    }
  }
}

void export_tables(const graph& model, const checkpoint& saved, safetensors_writer& out) {
  for (std::size_t index = 0; index < model.tables.size(); ++index) {
    const table_spec& table = model.tables[index];
    export_rows(saved, table.name, export_threads(saved.table_rows(table.name)),
                [&](std::size_t first, auto keys, auto values) {
                  out.write_keys(index, first, keys);
                  out.write(model.parameters.size() + index, first * table.dim, values);
                });
  }
}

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
  // `format` tells the safetensors libraries that the layout is PyTorch's.
  safetensors_writer out(file, tensors,
                         {{"format", "pt"},
                          {checksum_key, ""},
                          {"troupe.format", model_format},
                          {"troupe.model", model.canonical},
                          {std::string(preprocessing_key), std::string(preprocessing)}},
                         keys);
  export_parameters(model, values, out);
  export_tables(model, values, out);
  out.finish();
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
