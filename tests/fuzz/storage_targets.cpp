#include <xxhash.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "learning/base/safetensors.hpp"
#include "learning/storage/checkpoint.hpp"
#include "tests/fuzz/targets.hpp"

namespace troupe::internal::fuzz {
namespace {

/// Reads every element, so that one beyond the mapping is noticed.
template <class Element>
std::uint64_t hash_of(std::span<const Element> elements) {
  return XXH3_64bits(elements.data(), elements.size_bytes());
}

void run_safetensors(std::string_view input) {
  const safetensors_file file(scratch_file("model.safetensors", input));
  for (const tensor_header& tensor : file.tensors()) {
    const std::size_t count = element_count(tensor.dimensions);
    // The narrowest type that a file can hold has two elements in a byte.
    expect(count <= 2 * input.size(), "a tensor has no more elements than its file can hold");
    std::vector<float> values(count);
    accepts([&] { file.read(tensor.name, 0, values); });
    accepts([&] { hash_of(file.keys_in_place(tensor.name)); });
    accepts([&] { hash_of(file.floats_in_place(tensor.name)); });
  }
}

std::vector<std::string> safetensors_seeds() {
  std::string header = R"({"__metadata__":{"format":"pt"},)"
                       R"("a":{"dtype":"U64","shape":[2],"data_offsets":[0,16]},)"
                       R"("b":{"dtype":"F32","shape":[2,2],"data_offsets":[16,32]},)"
                       R"("c":{"dtype":"F64","shape":[],"data_offsets":[32,40]},)"
                       R"("d":{"dtype":"F16","shape":[2],"data_offsets":[40,44]},)"
                       R"("e":{"dtype":"BF16","shape":[2],"data_offsets":[44,48]}})";
  const std::uint64_t length = 384;
  header.resize(length, ' ');
  return {std::string(reinterpret_cast<const char*>(&length), sizeof length) + header +
          std::string(48, '<')};
}

/// No mutation would get past the checksum, so a manifest's content gets the right one.
std::string with_checksum(std::string_view input) {
  // Printing JSON recurses, so what may be deep goes to the reader as it is.
  constexpr std::ptrdiff_t most_brackets = 200;
  if (std::ranges::count(input, '[') + std::ranges::count(input, '{') > most_brackets)
    return std::string(input);
  const auto content = nlohmann::json::parse(input, nullptr, false);
  if (!content.is_object() || content.contains("checksum"))
    return std::string(input);
  const std::string text = content.dump();
  // A shard's name is a path, and the fuzzer must stay in its own folder.
  if (text.find('/') != std::string::npos)
    return {};
  return fmt::format(R"({{"checksum":"{:016x}","content":{}}})",
                     XXH3_64bits(text.data(), text.size()), text);
}

void run_manifest(std::string_view input) {
  static const auto folder = scratch_file("shard", std::string(256, '\0')).parent_path();
  scratch_file("manifest.json", with_checksum(input));
  const checkpoint saved(folder);
  accepts([&] { saved.verify(); });
  for (const shard_record& shard : saved.content().shards) {
    for (const run_key& run : shard.runs) {
      std::vector<float> values(run.elements.count);
      accepts([&] { saved.read(run.tensor, run.field, run.elements.first, values); });
    }
    for (const table_record& table : shard.tables)
      accepts([&] { saved.table_rows(table.table); });
  }
}

std::vector<std::string> manifest_seeds() {
  return {R"({"format":1,"step":6,"updates":6,"epoch":1,"row":0,"train_nanoseconds":5,)"
          R"("identity":{"train.seed":"1"},"preprocessing":"{}",)"
          R"("shards":[{"file":"shard","checksum":"00000000000000ff","runs":[)"
          R"({"tensor":"a","field":"values","first":0,"count":2},)"
          R"({"tensor":"a","field":"values","first":2,"count":3}],"tables":[)"
          R"({"table":"t","dim":2,"state":["sum"],"first_shard":0,"rows":[1],"waiting":[1]}]}]})",
          R"({"format":3,"step":6,"updates":6,"epoch":1,"row":0,"train_nanoseconds":5,)"
          R"("identity":{},"shards":[{"file":"shard","checksum":"00000000000000ff","runs":[],)"
          R"("tables":[{"table":"t","dim":2,"state":[],"first_shard":0,"rows":[1],"waiting":[1],)"
          R"("pieces":[1]}]},{"file":"shard","checksum":"00000000000000ff","runs":[],"step":3,)"
          R"("bytes":256,"modified":0,"pieces":{"t":[[0,8,2,1,"00000000000000ff",3,0,5]]}}]})"};
}

}  // namespace

std::vector<target> storage_targets() {
  return {{"safetensors", run_safetensors, safetensors_seeds},
          {"manifest", run_manifest, manifest_seeds}};
}

}  // namespace troupe::internal::fuzz
