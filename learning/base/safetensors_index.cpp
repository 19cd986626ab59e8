#include "learning/base/safetensors_index.hpp"

#include <algorithm>
#include <array>
#include <cstdint>
#include <cstring>
#include <limits>
#include <nlohmann/json.hpp>
#include <optional>
#include <set>
#include <utility>

#include "config/error.hpp"

namespace troupe::internal {
namespace {

using json = nlohmann::json;

constexpr std::size_t length_bytes = sizeof(std::uint64_t);

/// The format needs three levels. The rest is room for fields that we do not know.
constexpr std::size_t nesting_limit = 16;

/// Refuses what a parsed document would hide or choke on: repeated keys and deep nesting.
class structure_check final : public json::json_sax_t {
 public:
  bool null() override { return true; }
  bool boolean(bool /*value*/) override { return true; }
  bool number_integer(number_integer_t /*value*/) override { return true; }
  bool number_unsigned(number_unsigned_t /*value*/) override { return true; }
  bool number_float(number_float_t /*value*/, const string_t& /*text*/) override { return true; }
  bool string(string_t& /*value*/) override { return true; }
  bool binary(binary_t& /*value*/) override { return true; }
  bool start_object(std::size_t /*size*/) override { return enter(); }
  bool start_array(std::size_t /*size*/) override { return enter(); }
  bool end_object() override { return leave(); }
  bool end_array() override { return leave(); }

  bool key(string_t& name) override {
    if (!keys_by_level_.back().insert(name).second)
      throw bad_input("its header repeats the name \"{}\"", name);
    return true;
  }

  bool parse_error(std::size_t position, const std::string& /*token*/,
                   const json::exception& /*cause*/) override {
    throw bad_input("its header is not valid JSON at byte {}", length_bytes + position);
  }

 private:
  bool enter() {
    if (keys_by_level_.size() == nesting_limit)
      throw bad_input("its header nests deeper than {} levels", nesting_limit);
    keys_by_level_.emplace_back();
    return true;
  }

  bool leave() {
    keys_by_level_.pop_back();
    return true;
  }

  std::vector<std::set<std::string>> keys_by_level_;
};

/// Names the files that people pass by mistake.
error not_safetensors(std::string_view file) {
  constexpr std::string_view convert =
      "convert it with safetensors.torch.save_file(torch.load(FILE), NEW_FILE)";
  if (file.starts_with("PK\x03\x04"))
    return bad_input("is a zip archive such as torch.save writes, not safetensors; {}", convert);
  if (file.size() > 1 && file[0] == '\x80' && file[1] >= 2 && file[1] <= 5)
    return bad_input("is a Python pickle such as torch.save writes, not safetensors; {}", convert);
  if (file.starts_with("\x1f\x8b"))
    return bad_input("is compressed with gzip; unpack it first");
  if (file.starts_with("version https://git-lfs"))
    return bad_input("is a Git LFS pointer; fetch the real file with `git lfs pull`");
  return bad_input("is not a safetensors file: it does not begin with a length and a JSON object");
}

std::string_view header_text(std::string_view file) {
  if (file.size() <= length_bytes)
    throw bad_input("is too short for a safetensors file: {} bytes", file.size());
  check_safetensors_start(file);
  std::uint64_t length = 0;
  std::memcpy(&length, file.data(), length_bytes);
  if (length > safetensors_header_limit_bytes) {
    throw bad_input("its header claims {} bytes, and the limit is {}", length,
                    safetensors_header_limit_bytes);
  }
  if (length > file.size() - length_bytes) {
    throw bad_input("is truncated: its header takes {} bytes, but only {} are there", length,
                    file.size() - length_bytes);
  }
  return file.substr(length_bytes, length);
}

/// None for a type that is newer than this table, or that packs elements into parts of bytes.
std::optional<std::size_t> element_bytes(std::string_view type) {
  // clang-format off
  constexpr std::array<std::pair<std::string_view, std::size_t>, 15> sizes{{
      {"BOOL", 1}, {"U8", 1}, {"I8", 1}, {"F8_E4M3", 1}, {"F8_E5M2", 1},
      {"U16", 2}, {"I16", 2}, {"F16", 2}, {"BF16", 2},
      {"U32", 4}, {"I32", 4}, {"F32", 4},
      {"U64", 8}, {"I64", 8}, {"F64", 8}}};
  // clang-format on
  for (const auto& [name, bytes] : sizes) {
    if (name == type)
      return bytes;
  }
  return std::nullopt;
}

std::vector<std::int64_t> read_counts(const std::string& name, const json& entry, const char* key) {
  const auto is_count = [](const json& value) {
    return value.is_number_unsigned() && std::in_range<std::int64_t>(value.get<std::uint64_t>());
  };
  const auto list = entry.find(key);
  if (list == entry.end() || !list->is_array() ||
      !std::all_of(list->begin(), list->end(), is_count)) {
    throw bad_input("tensor {}: \"{}\" must be a list of whole numbers from 0", name, key);
  }
  return list->get<std::vector<std::int64_t>>();
}

shape read_shape(const std::string& name, const json& entry) {
  shape dimensions = read_counts(name, entry, "shape");
  // With this bound, no count of elements or bytes overflows later.
  std::int64_t room = std::numeric_limits<std::int64_t>::max() / 8;
  for (const std::int64_t dimension : dimensions)
    room /= std::max<std::int64_t>(dimension, 1);
  if (room == 0)
    throw bad_input("tensor {}: the shape {} is impossibly large", name, format_shape(dimensions));
  return dimensions;
}

tensor_storage read_storage(const tensor_header& tensor, const json& entry, std::string_view data) {
  const auto type = entry.find("dtype");
  if (type == entry.end() || !type->is_string())
    throw bad_input("tensor {}: \"dtype\" must be a text such as \"F32\"", tensor.name);
  const auto offsets = read_counts(tensor.name, entry, "data_offsets");
  if (offsets.size() != 2 || offsets[0] > offsets[1])
    throw bad_input("tensor {}: \"data_offsets\" must be a beginning and an end", tensor.name);
  const auto begin = static_cast<std::size_t>(offsets[0]);
  const auto end = static_cast<std::size_t>(offsets[1]);
  if (end > data.size()) {
    throw bad_input("is truncated: tensor {} ends at byte {} of the data, but only {} are there",
                    tensor.name, end, data.size());
  }
  tensor_storage storage{type->get<std::string>(), data.substr(begin, end - begin)};
  const auto each = element_bytes(storage.element_type);
  if (each && *each * element_count(tensor.dimensions) != storage.bytes.size()) {
    throw bad_input("tensor {}: {} of shape {} takes {} bytes, but its offsets span {}",
                    tensor.name, storage.element_type, format_shape(tensor.dimensions),
                    *each * element_count(tensor.dimensions), storage.bytes.size());
  }
  return storage;
}

std::map<std::string, std::string> read_metadata(const json& entry) {
  if (entry.is_null())
    return {};
  const auto is_text = [](const json& value) { return value.is_string(); };
  if (!entry.is_object() || !std::all_of(entry.begin(), entry.end(), is_text))
    throw bad_input("its __metadata__ must map names to texts");
  return entry.get<std::map<std::string, std::string>>();
}

void require_tensors_to_fill(std::string_view data, const safetensors_index& index) {
  std::vector<std::array<std::size_t, 3>> places;
  for (std::size_t tensor = 0; tensor < index.storage.size(); ++tensor) {
    const std::string_view bytes = index.storage[tensor].bytes;
    places.push_back({static_cast<std::size_t>(bytes.data() - data.data()), bytes.size(), tensor});
  }
  std::sort(places.begin(), places.end());
  std::size_t filled = 0;
  for (const auto& [begin, size, tensor] : places) {
    if (begin != filled) {
      throw bad_input("tensor {} {}", index.tensors[tensor].name,
                      begin < filled ? "overlaps another" : "follows a gap in the data");
    }
    filled += size;
  }
  if (filled != data.size())
    throw bad_input("has {} bytes after its last tensor", data.size() - filled);
}

}  // namespace

void check_safetensors_start(std::string_view start) {
  // Other formats are looked for only now, since a valid length can begin as they do.
  if (start.size() > length_bytes && start[length_bytes] != '{')
    throw not_safetensors(start);
}

safetensors_index index_safetensors(std::string_view file) {
  const std::string_view text = header_text(file);
  const std::string_view data = file.substr(length_bytes + text.size());
  structure_check check;
  json::sax_parse(text, &check);
  const json header = json::parse(text);

  safetensors_index index;
  for (const auto& [name, entry] : header.get_ref<const json::object_t&>()) {
    if (name == "__metadata__") {
      index.metadata = read_metadata(entry);
    } else {
      index.tensors.push_back({name, read_shape(name, entry)});
      index.storage.push_back(read_storage(index.tensors.back(), entry, data));
    }
  }
  require_tensors_to_fill(data, index);
  return index;
}

std::size_t place_of_checksum(std::string_view header, std::string_view digits) {
  // Within a JSON string each quote is escaped, so no other value can look like this.
  const std::string key = fmt::format(R"("{}":")", checksum_key);
  const std::size_t found = header.find(fmt::format("{}{}\"", key, digits));
  return found == std::string_view::npos ? found : found + key.size();
}

}  // namespace troupe::internal
