#include "learning/net/starting_values.hpp"

#include <xxhash.h>

#include <algorithm>
#include <cmath>
#include <set>
#include <string_view>
#include <utility>

#include "config/error.hpp"
#include "config/names.hpp"
#include "learning/base/under_key.hpp"
#include "learning/kernels/elementwise.hpp"
#include "learning/tables/table_tensors.hpp"

namespace troupe::internal {
namespace {

/// Fingerprints depend on this size, so changing it would make earlier runs refuse to resume.
constexpr std::size_t piece_elements = std::size_t{1} << 16U;

/// Checks the values that `file` holds for `tensor`, and hashes them with its name.
std::uint64_t check_and_hash(const parameter& tensor, const safetensors_file& file,
                             const std::filesystem::path& path) {
  std::uint64_t hash = XXH3_64bits(tensor.name.data(), tensor.name.size());
  const std::size_t count = element_count(tensor.dimensions);
  std::vector<float> piece;
  for (std::size_t first = 0; first < count; first += piece.size()) {
    piece.resize(std::min(piece_elements, count - first));
    file.read(tensor.name, first, piece);
    if (!all_finite(piece)) {
      const auto bad = std::ranges::find_if(piece, [](float one) { return !std::isfinite(one); });
      throw bad_input("{}: tensor {} is not finite in float32: element {} is {}", path.string(),
                      tensor.name, first + static_cast<std::size_t>(bad - piece.begin()), *bad);
    }
    hash = XXH3_64bits_withSeed(piece.data(), piece.size() * sizeof(float), hash);
  }
  return hash;
}

/// Such as `a, b, c and 40 more`.
std::string list_names(std::span<const std::string_view> names) {
  const std::size_t shown = std::min<std::size_t>(names.size(), 12);
  const std::string list = fmt::format("{}", fmt::join(names.first(shown), ", "));
  return shown == names.size() ? list : fmt::format("{} and {} more", list, names.size() - shown);
}

std::string why_unmatched(const safetensors_file& file, const std::vector<std::string>& wanted) {
  std::vector<std::string_view> held;
  for (const tensor_header& tensor : file.tensors()) {
    for (const std::string& name : wanted) {
      if (!tensor.name.ends_with("." + name))
        continue;
      return fmt::format(
          "none of its tensors has a name of the model's, since theirs begin with \"{}\", as in "
          "{}; "
          "save the weights without that prefix, or begin the layers' names with it",
          excerpt(tensor.name.substr(0, tensor.name.size() - name.size())), excerpt(tensor.name));
    }
    held.emplace_back(tensor.name);
  }
  return fmt::format(
      "none of its tensors ({}) has a name of the model's ({}); give the layers the names that the "
      "file uses",
      excerpt(list_names(held)),
      list_names(std::vector<std::string_view>(wanted.begin(), wanted.end())));
}

}  // namespace

starting_values::starting_values(std::vector<parameter> parameters, std::uint64_t seed,
                                 std::vector<named_weights> files,
                                 std::span<const table_spec> tables)
    : parameters_(std::move(parameters)),
      seed_(seed),
      files_(std::move(files)),
      origins_(parameters_.size()) {
  for (const table_spec& table : tables)
    tables_.push_back({{}, table.name, table.dim});
  for (std::size_t number = 0; number < files_.size(); ++number)
    under_key("train.init_from", [&] { take_from(number); });
}

void starting_values::take_from(std::size_t number) {
  const auto& [file, opened] = files_[number];
  for (std::size_t index = 0; index < parameters_.size(); ++index) {
    const parameter& wanted = parameters_[index];
    const tensor_header* const found = opened.find(wanted.name);
    if (found == nullptr)
      continue;
    if (found->dimensions != wanted.dimensions) {
      throw bad_input(
          "{}: tensor {} has shape {}, but the model needs {}; to start that layer afresh, give "
          "it another name",
          file.string(), wanted.name, format_shape(found->dimensions),
          format_shape(wanted.dimensions));
    }
    origins_[index] = {number, check_and_hash(wanted, opened, file)};
  }
  for (table_origin& table : tables_) {
    if (const auto hash = check_and_hash_table(opened, file, table.name, table.dim)) {
      table.file = number;
      table.hash = *hash;
    }
  }
}

void starting_values::read(std::size_t parameter, std::size_t first, std::span<float> out) const {
  if (const auto file = origins_.at(parameter).file)
    files_[*file].file.read(parameters_[parameter].name, first, out);
  else
    initial_values(parameters_[parameter], seed_, first, out);
}

sparse_table starting_values::start_table(table_settings settings, range shards) const {
  const auto table = std::ranges::find(tables_, settings.name, &table_origin::name);
  if (table == tables_.end() || !table->file)
    return {std::move(settings), shards};
  return table_from_tensors(files_[*table->file].file, std::move(settings), shards);
}

bool starting_values::takes_from(std::size_t file, const graph_layer& node) const {
  return (node.table && tables_[*node.table].file == file) ||
         std::ranges::any_of(node.uses, [&](const parameter_use& use) {
           return origins_[use.parameter].file == file;
         });
}

void starting_values::require_matches() const {
  std::vector<std::string> wanted;
  wanted.reserve(parameters_.size() + tables_.size());
  for (const parameter& tensor : parameters_)
    wanted.push_back(tensor.name);
  for (const table_origin& table : tables_)
    wanted.push_back(table.name + ".keys");
  for (const named_weights& each : files_) {
    if (std::ranges::none_of(wanted, [&](auto& name) { return each.file.find(name) != nullptr; }))
      throw bad_input("train.init_from: {}: {}", each.path.string(),
                      why_unmatched(each.file, wanted));
  }
}

std::vector<std::string> starting_values::report() const {
  if (files_.empty())
    return {};
  std::set<std::string> in_model;
  std::vector<std::vector<std::string_view>> taken(files_.size());
  std::vector<std::string_view> seeded;
  for (std::size_t index = 0; index < parameters_.size(); ++index) {
    const auto file = origins_[index].file;
    (file ? taken[*file] : seeded).emplace_back(parameters_[index].name);
    in_model.insert(parameters_[index].name);
  }
  for (const table_origin& table : tables_) {
    for (const std::string& name : {table.name + ".keys", table.name + ".values"})
      (table.file ? taken[*table.file] : seeded).emplace_back(*in_model.insert(name).first);
  }

  std::vector<std::string> lines;
  for (std::size_t file = 0; file < files_.size(); ++file) {
    lines.push_back(fmt::format("loaded from {}: {}", files_[file].path.string(),
                                taken[file].empty() ? "nothing" : list_names(taken[file])));
    std::vector<std::string_view> unused;
    for (const tensor_header& tensor : files_[file].file.tensors()) {
      if (!in_model.contains(tensor.name))
        unused.emplace_back(tensor.name);
    }
    if (!unused.empty()) {
      lines.push_back(fmt::format("in {} but not in the model: {}", files_[file].path.string(),
                                  list_names(unused)));
    }
  }
  if (!seeded.empty())
    lines.push_back(fmt::format("in no file, so started from the seed: {}", list_names(seeded)));
  return lines;
}

std::uint64_t starting_values::fingerprint() const {
  if (files_.empty())
    return 0;
  std::vector<std::uint64_t> hashes;
  for (const origin& each : origins_)
    hashes.push_back(each.hash);
  for (const table_origin& table : tables_)
    hashes.push_back(table.hash);
  return XXH3_64bits(hashes.data(), hashes.size() * sizeof(std::uint64_t));
}

}  // namespace troupe::internal
