#include "learning/storage/checkpoint_objects.hpp"

#include <algorithm>
#include <charconv>
#include <nlohmann/json.hpp>

#include "learning/storage/run_files.hpp"

namespace troupe::internal {
namespace {

constexpr std::string_view generation_infix = ".generation-";

/// The number that follows the first `marker`, or 0.
std::uint64_t number_after(std::string_view text, std::string_view marker) {
  std::uint64_t number = 0;
  if (const std::size_t place = text.find(marker); place != std::string_view::npos)
    std::from_chars(text.begin() + place + marker.size(), text.end(), number);
  return number;
}

std::string fetch_small_file(const object_store& objects, const std::string& key) {
  auto stored = objects.read(key);
  if (!stored)
    throw damaged_checkpoint(fmt::format("{} is missing", objects.location(key)));
  return std::move(stored->bytes);
}

}  // namespace

std::string key_in(const committed_checkpoint& saved, std::string_view file) {
  return fmt::format(
      "{}/{}{}/{}", run_files::checkpoints, run_files::step_name(saved.step),
      saved.generation == 0 ? "" : fmt::format("{}{}", generation_infix, saved.generation), file);
}

std::optional<committed_checkpoint> checkpoint_holding(std::string_view key) {
  const committed_checkpoint owner{number_after(key, run_files::step_prefix),
                                   number_after(key, generation_infix)};
  const std::string_view file = key.substr(key.rfind('/') + 1);
  const bool is_ours = file == checkpoint_index_name || run_files::is_checkpoint_file(file);
  return is_ours && key == key_in(owner, file) ? std::optional{owner} : std::nullopt;
}

std::vector<object_info> list_checkpoint_objects(const object_store& objects) {
  return objects.list(fmt::format("{}/{}", run_files::checkpoints, run_files::step_prefix));
}

committed_checkpoint find_committed(const run_place& run, std::uint64_t step) {
  const run_state state = read_run_state(run);
  const auto found = std::ranges::find(state.checkpoints, step, &committed_checkpoint::step);
  if (found == state.checkpoints.end())
    throw damaged_checkpoint(
        fmt::format("{} is missing", checkpoint_folder(run.path(), step).string()));
  return *found;
}

manifest fetch_manifest(const run_place& run, const committed_checkpoint& saved) {
  const std::string key = key_in(saved, run_files::manifest);
  const std::string place = run.objects().location(key);
  manifest content = parse_manifest(fetch_small_file(run.objects(), key), place);
  if (content.where.step != saved.step)
    throw damaged_checkpoint(fmt::format("{} holds step {}", place, content.where.step));
  return content;
}

checkpoint_index fetch_index(const run_place& run, const committed_checkpoint& saved) {
  checkpoint_index index;
  // A folder's checkpoint has all its files with it.
  if (saved.generation == 0) {
    for (const shard_record& shard : fetch_manifest(run, saved).shards)
      index[shard.file].key = key_in(saved, shard.file);
    return index;
  }
  const std::string key = key_in(saved, checkpoint_index_name);
  try {
    for (const auto& entry : nlohmann::json::parse(fetch_small_file(run.objects(), key)))
      index[entry.at("file")] = {entry.at("key"), entry.at("size"), entry.at("version")};
  } catch (const nlohmann::json::exception&) {
    throw damaged_checkpoint(
        fmt::format("{} is cut short or garbled", run.objects().location(key)));
  }
  return index;
}

const object_info& object_of(const checkpoint_index& index, const shard_record& shard) {
  const auto found = index.find(shard.file);
  if (found == index.end())
    throw damaged_checkpoint(
        fmt::format("a checkpoint's {} lacks {}", checkpoint_index_name, shard.file));
  return found->second;
}

void upload_index(const run_place& run, const committed_checkpoint& saved,
                  const checkpoint_index& index) {
  auto entries = nlohmann::json::array();
  for (const auto& [file, object] : index)
    entries.push_back(
        {{"file", file}, {"key", object.key}, {"size", object.size}, {"version", object.version}});
  run.objects().write(key_in(saved, checkpoint_index_name), entries.dump());
}

}  // namespace troupe::internal
