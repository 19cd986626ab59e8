#include "learning/tables/table_tensors.hpp"

#include <xxhash.h>

#include <algorithm>
#include <cmath>
#include <vector>

#include "config/error.hpp"
#include "learning/tables/shards.hpp"

namespace troupe::internal {
namespace {

/// Fingerprints depend on this size, so changing it would make earlier runs refuse to resume.
constexpr std::size_t piece_values = std::size_t{1} << 16U;

/// Calls `visit(keys, values)` for one run of rows after another, in bounded memory.
template <class Visit>
void for_each_piece(const safetensors_file& file, const std::string& name, std::size_t dim,
                    Visit visit) {
  const std::string keys_name = name + ".keys";
  const std::string values_name = name + ".values";
  const std::span<const std::uint64_t> keys = file.keys_in_place(keys_name);
  std::vector<float> values;
  for (std::size_t first = 0, count = 0; first < keys.size(); first += count) {
    count = std::clamp<std::size_t>(piece_values / dim, 1, keys.size() - first);
    values.resize(count * dim);
    file.read(values_name, first * dim, values);
    visit(keys.subspan(first, count), std::span<const float>(values));
    file.release(keys_name, {first, count});
    file.release(values_name, {first * dim, values.size()});
  }
}

void require_shapes(const tensor_header& keys, const tensor_header& values, std::uint32_t dim,
                    const std::filesystem::path& path) {
  if (keys.dimensions.size() != 1) {
    throw bad_input("{}: tensor {} has shape {}, but keys must have one dimension", path.string(),
                    keys.name, format_shape(keys.dimensions));
  }
  if (const shape needed{keys.dimensions[0], dim}; values.dimensions != needed) {
    throw bad_input(
        "{}: tensor {} has shape {}, but its keys and the model need {}; to start that layer "
        "afresh, give it another name",
        path.string(), values.name, format_shape(values.dimensions), format_shape(needed));
  }
}

}  // namespace

std::optional<std::uint64_t> check_and_hash_table(const safetensors_file& file,
                                                  const std::filesystem::path& path,
                                                  const std::string& name, std::uint32_t dim) {
  const tensor_header* const keys_header = file.find(name + ".keys");
  const tensor_header* const values_header = file.find(name + ".values");
  if (keys_header == nullptr && values_header == nullptr)
    return std::nullopt;
  if (keys_header == nullptr || values_header == nullptr) {
    throw bad_input("{0}: has only one of {1}.keys and {1}.values; a table needs both",
                    path.string(), name);
  }
  require_shapes(*keys_header, *values_header, dim, path);

  std::uint64_t hash = XXH3_64bits(name.data(), name.size());
  std::optional<std::uint64_t> previous;
  for_each_piece(file, name, dim, [&](auto keys, auto values) {
    for (const std::uint64_t key : keys) {
      if (previous && key <= *previous) {
        throw bad_input("{}: in tensor {}.keys, {} follows {}; sort the rows by key, each key once",
                        path.string(), name, key, *previous);
      }
      previous = key;
    }
    const auto bad = std::ranges::find_if(values, [](float one) { return !std::isfinite(one); });
    if (bad != values.end()) {
      throw bad_input("{}: tensor {}.values is not finite in float32: the row of key {} has {}",
                      path.string(), name, keys[(bad - values.begin()) / dim], *bad);
    }
    hash = XXH3_64bits_withSeed(keys.data(), keys.size_bytes(), hash);
    hash = XXH3_64bits_withSeed(values.data(), values.size_bytes(), hash);
  });
  return hash;
}

sparse_table table_from_tensors(const safetensors_file& file, table_settings settings,
                                range shards) {
  const std::string name = settings.name;
  const std::size_t dim = settings.dim;
  sparse_table table(std::move(settings), shards);
  for_each_piece(file, name, dim, [&](auto keys, auto values) {
    for (std::size_t row = 0; row < keys.size(); ++row) {
      if (const std::size_t shard = shard_of(keys[row]);
          shard >= shards.first && shard < shards.end())
        table.restore_row(keys[row], 0, values.subspan(row * dim, dim));
    }
  });
  return table;
}

}  // namespace troupe::internal
