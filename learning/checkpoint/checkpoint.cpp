#include "learning/checkpoint/checkpoint.hpp"

#include <xxhash.h>

#include <bit>
#include <cstring>
#include <memory>
#include <nlohmann/json.hpp>

namespace troupe::internal {

static_assert(std::endian::native == std::endian::little, "shards hold little-endian floats");

namespace {

using nlohmann::json;

constexpr int format_version = 1;
constexpr const char* manifest_name = "manifest.json";

std::string hexadecimal(std::uint64_t value) {
  return fmt::format("{:016x}", value);
}

std::string checksum_of(const json& content) {
  const std::string text = content.dump();
  return hexadecimal(XXH3_64bits(text.data(), text.size()));
}

json to_json(const shard_record& shard) {
  json runs = json::array();
  for (const run_key& run : shard.runs)
    runs.push_back({{"tensor", run.tensor},
                    {"field", run.field},
                    {"first", run.elements.first},
                    {"count", run.elements.count}});
  return {{"file", shard.file}, {"checksum", hexadecimal(shard.checksum)}, {"runs", runs}};
}

shard_record shard_from(const json& shard) {
  shard_record record{shard.at("file"),
                      std::stoull(shard.at("checksum").get<std::string>(), nullptr, 16)};
  for (const json& run : shard.at("runs"))
    record.runs.push_back({run.at("tensor"), run.at("field"), {run.at("first"), run.at("count")}});
  return record;
}

/// A file that is there but cannot be read is no damage: the checkpoint may be perfectly good.
mapped_file map_part(const std::filesystem::path& file) {
  std::error_code problem;
  const auto type = std::filesystem::status(file, problem).type();
  if (type == std::filesystem::file_type::not_found)
    throw damaged_checkpoint(fmt::format("{} is missing", file.string()));
  try {
    return mapped_file(file);
  } catch (const error& unreadable) {
    throw failure("cannot read a checkpoint: {}", unreadable.what());
  }
}

/// The manifest's content, once its checksum has held.
json checked_content(const std::filesystem::path& file) {
  constexpr int deepest = 16;
  try {
    const mapped_file mapped = map_part(file);
    const auto shallow = [](int depth, json::parse_event_t, json&) { return depth <= deepest; };
    const json whole = json::parse(mapped.text(), shallow);
    if (whole.at("checksum") == checksum_of(whole.at("content")))
      return whole.at("content");
  } catch (const json::exception&) {
    throw damaged_checkpoint(fmt::format("{} is cut short or garbled", file.string()));
  }
  throw damaged_checkpoint(fmt::format("{} fails its checksum", file.string()));
}

manifest read_manifest(const std::filesystem::path& file) {
  const json content = checked_content(file);
  try {
    if (content.at("format") != format_version)
      throw failure("{} has format {}, but this version of Troupe reads up to {}; upgrade Troupe",
                    file.string(), content.at("format").dump(), format_version);
    manifest result{{content.at("step"), content.at("updates"), content.at("epoch"),
                     content.at("row"), content.at("train_nanoseconds")},
                    content.at("identity").get<job_identity>()};
    for (const json& shard : content.at("shards"))
      result.shards.push_back(shard_from(shard));
    return result;
  } catch (const json::exception& cause) {
    throw damaged_checkpoint(fmt::format("{}: {}", file.string(), cause.what()));
  }
}

}  // namespace

shard_record write_shard(const std::filesystem::path& file, std::vector<run_key> runs,
                         std::span<const std::span<const float>> values) {
  const std::unique_ptr<XXH3_state_t, decltype(&XXH3_freeState)> hash(XXH3_createState(),
                                                                      XXH3_freeState);
  XXH3_64bits_reset(hash.get());
  file_writer out(file);
  for (const std::span<const float> run : values) {
    XXH3_64bits_update(hash.get(), run.data(), run.size_bytes());
    out.write(std::as_bytes(run));
  }
  out.sync_and_close();
  return {file.filename(), XXH3_64bits_digest(hash.get()), std::move(runs)};
}

void write_manifest(const std::filesystem::path& folder, const manifest& content) {
  json shards = json::array();
  for (const shard_record& shard : content.shards)
    shards.push_back(to_json(shard));
  const json body = {
      {"format", format_version},         {"step", content.where.step},
      {"updates", content.where.updates}, {"epoch", content.where.epoch},
      {"row", content.where.row},         {"train_nanoseconds", content.where.train_nanoseconds},
      {"identity", content.identity},     {"shards", shards}};
  file_writer out(folder / manifest_name);
  out.write(json{{"checksum", checksum_of(body)}, {"content", body}}.dump());
  out.sync_and_close();
  sync_folder(folder);
}

checkpoint::checkpoint(std::filesystem::path folder)
    : folder_(std::move(folder)), manifest_(read_manifest(folder_ / manifest_name)) {
  for (const shard_record& shard : manifest_.shards)
    map_shard(shard);
}

void checkpoint::map_shard(const shard_record& shard) {
  const std::filesystem::path file = folder_ / shard.file;
  files_.push_back(map_part(file));
  std::span<const std::byte> rest = files_.back().bytes();
  for (const run_key& run : shard.runs) {
    if (run.elements.count > rest.size() / sizeof(float))
      throw damaged_checkpoint(fmt::format("{} is cut short", file.string()));
    runs_[{run.tensor, run.field}].push_back({run.elements, rest.data()});
    rest = rest.subspan(run.elements.count * sizeof(float));
  }
}

void checkpoint::verify() const {
  for (std::size_t index = 0; index < files_.size(); ++index) {
    const std::span<const std::byte> bytes = files_[index].bytes();
    const shard_record& shard = manifest_.shards[index];
    if (XXH3_64bits(bytes.data(), bytes.size()) != shard.checksum)
      throw damaged_checkpoint(
          fmt::format("{} fails its checksum", (folder_ / shard.file).string()));
  }
}

std::span<const checkpoint::stored_run> checkpoint::runs_of(const std::string& tensor,
                                                            const std::string& field) const {
  const auto found = runs_.find({tensor, field});
  return found == runs_.end() ? std::span<const stored_run>{} : found->second;
}

std::size_t checkpoint::size_of(const std::string& tensor, const std::string& field) const {
  std::size_t count = 0;
  for (const stored_run& run : runs_of(tensor, field))
    count += run.elements.count;
  return count;
}

void checkpoint::read(const std::string& tensor, const std::string& field, std::size_t first,
                      std::span<float> out) const {
  std::size_t filled = 0;
  for (const stored_run& run : runs_of(tensor, field)) {
    const range common = overlap(run.elements, {first, out.size()});
    if (common.count == 0)
      continue;
    std::memcpy(&out[common.first - first],
                run.bytes + (common.first - run.elements.first) * sizeof(float),
                common.count * sizeof(float));
    filled += common.count;
  }
  if (filled != out.size())
    throw failure("checkpoint {} lacks {} of {}, elements {} to {}", folder_.string(), field,
                  tensor, first, first + out.size() - 1);
}

}  // namespace troupe::internal
