#pragma once

// Writes model files byte by byte, with no Troupe code, so that tests can also write wrong ones.

#include <cstdint>
#include <filesystem>
#include <fstream>
#include <map>
#include <string>
#include <vector>

namespace troupe::internal {

struct test_tensor {
  template <class Element>
  test_tensor(std::string shape_json, const std::vector<Element>& elements)
      : type(sizeof(Element) == sizeof(float) ? "F32" : "U64"),
        dimensions(std::move(shape_json)),
        bytes(reinterpret_cast<const char*>(elements.data()), elements.size() * sizeof(Element)) {}

  std::string type;
  std::string dimensions;
  std::string bytes;
};

struct test_model {
  test_model(const std::string& layers, const std::string& loss, const std::string& preprocessing)
      : metadata{{"troupe.format", "1"},
                 {"troupe.model", R"({"layers": [)" + layers + R"(], "loss": ")" + loss + "\"}"},
                 {"troupe.preprocessing", preprocessing}} {}

  void set(const std::string& name, const std::string& shape_json,
           const std::vector<float>& values) {
    tensors.insert_or_assign(name, test_tensor(shape_json, values));
  }

  void set_table(const std::string& name, std::size_t dim,
                 const std::map<std::uint64_t, std::vector<float>>& rows) {
    std::vector<std::uint64_t> keys;
    std::vector<float> values;
    for (const auto& [key, row] : rows) {
      keys.push_back(key);
      values.insert(values.end(), row.begin(), row.end());
    }
    const std::string count = std::to_string(keys.size());
    tensors.insert_or_assign(name + ".keys", test_tensor("[" + count + "]", keys));
    set(name + ".values", "[" + count + ", " + std::to_string(dim) + "]", values);
  }

  std::filesystem::path write(const std::filesystem::path& file) const {
    std::string header = R"({"__metadata__": {"format": "pt")";
    for (const auto& [key, value] : metadata)
      header.append(", ").append(quoted(key)).append(": ").append(quoted(value));
    header += "}";
    std::string data;
    // Keys come first, which aligns them.
    for (const std::string type : {"U64", "F32"}) {
      for (const auto& [name, tensor] : tensors) {
        if (tensor.type != type)
          continue;
        header += ", " + quoted(name) + R"(: {"dtype": )" + quoted(type) + R"(, "shape": )" +
                  tensor.dimensions + R"(, "data_offsets": [)" + std::to_string(data.size()) + ", ";
        data += tensor.bytes;
        header += std::to_string(data.size()) + "]}";
      }
    }
    header += "}";
    header.resize((header.size() + 7) / 8 * 8, ' ');
    const test_tensor length("", std::vector<std::uint64_t>{header.size()});
    std::ofstream(file, std::ios::binary) << length.bytes << header << data;
    return file;
  }

  static std::string quoted(const std::string& text) {
    std::string out = "\"";
    for (const char letter : text) {
      if (letter == '"' || letter == '\\')
        out += '\\';
      out += letter == '\n' ? ' ' : letter;
    }
    return out + '"';
  }

  std::map<std::string, std::string> metadata;
  std::map<std::string, test_tensor> tensors;
};

}  // namespace troupe::internal
