#include "learning/checkpoint/model_file.hpp"

#include <nlohmann/json.hpp>

#include "learning/files/safetensors.hpp"

namespace troupe::internal {

void write_model(const std::filesystem::path& file, const graph& model, const checkpoint& values) {
  std::vector<tensor_header> tensors;
  tensors.reserve(model.parameters.size());
  for (const parameter& tensor : model.parameters)
    tensors.push_back({tensor.name, tensor.dimensions});
  nlohmann::json sources = nlohmann::json::array();
  for (const source& input : model.sources)
    sources.push_back({{"name", input.name}, {"shape", input.row_shape}});
  const nlohmann::json preprocessing = {{"sources", sources}};
  // `format` tells the safetensors libraries that the layout is PyTorch's.
  write_safetensors(file, tensors,
                    {{"format", "pt"},
                     {"troupe.format", "1"},
                     {"troupe.model", model.canonical},
                     {"troupe.preprocessing", preprocessing.dump()}},
                    [&](std::size_t index, std::size_t first, std::span<float> out) {
                      values.read(tensors[index].name, values_field, first, out);
                    });
}

}  // namespace troupe::internal
