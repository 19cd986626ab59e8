#include "learning/checkpoint/checkpoint.hpp"

#include <xxhash.h>

#include <algorithm>
#include <bit>
#include <charconv>
#include <memory>
#include <nlohmann/json.hpp>

#include "learning/tables/table_snapshot.hpp"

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

class running_checksum {
 public:
  running_checksum() { XXH3_64bits_reset(state_.get()); }

  void add(std::span<const std::byte> bytes) {
    XXH3_64bits_update(state_.get(), bytes.data(), bytes.size());
  }

  std::uint64_t value() const { return XXH3_64bits_digest(state_.get()); }

 private:
  std::unique_ptr<XXH3_state_t, decltype(&XXH3_freeState)> state_{XXH3_createState(),
                                                                  XXH3_freeState};
};

json to_json(const shard_record& shard) {
  json runs = json::array();
  for (const run_key& run : shard.runs)
    runs.push_back({{"tensor", run.tensor},
                    {"field", run.field},
                    {"first", run.elements.first},
                    {"count", run.elements.count}});
  json result = {{"file", shard.file}, {"checksum", hexadecimal(shard.checksum)}, {"runs", runs}};
  for (const table_record& table : shard.tables)
    result["tables"].push_back({{"table", table.table},
                                {"dim", table.dim},
                                {"state", table.state},
                                {"first_shard", table.first_shard},
                                {"rows", table.rows},
                                {"waiting", table.waiting}});
  return result;
}

shard_record shard_from(const json& shard, const std::filesystem::path& manifest_file) {
  shard_record record{shard.at("file")};
  const std::string digits = shard.at("checksum");
  std::from_chars(digits.data(), digits.data() + digits.size(), record.checksum, 16);
  if (digits != hexadecimal(record.checksum) || record.file.find('/') != std::string::npos)
    throw damaged_checkpoint(
        fmt::format("{} has a shard with a malformed name or checksum", manifest_file.string()));
  for (const json& run : shard.at("runs"))
    record.runs.push_back({run.at("tensor"), run.at("field"), {run.at("first"), run.at("count")}});
  for (const json& table : shard.value("tables", json::array()))
    record.tables.push_back(
        {table.at("table"), table.at("dim"), table.at("state").get<std::vector<std::string>>(),
         table.at("first_shard"), table.at("rows").get<std::vector<std::uint64_t>>(),
         table.at("waiting").get<std::vector<std::uint64_t>>()});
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
      result.shards.push_back(shard_from(shard, file));
    result.where.group_steps = content.value("group_steps", std::vector<std::uint64_t>{});
    result.where.alone_until = content.value("alone_until", std::uint64_t{0});
    if (const auto best = content.find("best"); best != content.end())
      result.where.best = {true, best->at("step"), best->at("score"), best->at("misses")};
    result.preprocessing = content.value("preprocessing", "");
    return result;
  } catch (const json::exception& cause) {
    throw damaged_checkpoint(fmt::format("{}: {}", file.string(), cause.what()));
  }
}

}  // namespace

shard_record write_shard(const std::filesystem::path& file, std::vector<run_key> runs,
                         std::span<const std::span<const float>> values,
                         std::span<const std::shared_ptr<table_snapshot>> tables) {
  running_checksum checksum;
  file_writer out(file);
  const auto write = [&](std::span<const float> words) {
    checksum.add(std::as_bytes(words));
    out.write(std::as_bytes(words));
  };
  for (const std::span<const float> run : values)
    write(run);
  std::vector<table_record> written;
  for (const std::shared_ptr<table_snapshot>& snapshot : tables) {
    const table_settings& settings = snapshot->settings();
    const range shards = snapshot->shards();
    table_record table{settings.name, settings.dim, settings.rule->state_names(),
                       static_cast<std::uint32_t>(shards.first)};
    for (std::size_t shard = shards.first; shard < shards.end(); ++shard) {
      const shard_records taken = snapshot->take(shard);
      write(taken.rows);
      write(taken.waiting);
      table.rows.push_back(taken.rows.size() /
                           table_words::row_words(table.dim, table.state.size()));
      table.waiting.push_back(taken.waiting.size() / table_words::waiting_words);
    }
    written.push_back(std::move(table));
  }
  out.sync_and_close();
  return {file.filename(), checksum.value(), std::move(runs), std::move(written)};
}

shard_record write_opaque_shard(const std::filesystem::path& file,
                                std::span<const std::byte> bytes) {
  file_writer out(file);
  out.write(bytes);
  out.sync_and_close();
  return {file.filename(), XXH3_64bits(bytes.data(), bytes.size())};
}

void write_manifest(const std::filesystem::path& folder, const manifest& content) {
  json shards = json::array();
  for (const shard_record& shard : content.shards)
    shards.push_back(to_json(shard));
  json body = {
      {"format", format_version},         {"step", content.where.step},
      {"updates", content.where.updates}, {"epoch", content.where.epoch},
      {"row", content.where.row},         {"train_nanoseconds", content.where.train_nanoseconds},
      {"identity", content.identity},     {"shards", shards}};
  if (!content.preprocessing.empty())
    body["preprocessing"] = content.preprocessing;
  const cut& where = content.where;
  if (!where.group_steps.empty())
    body.update({{"group_steps", where.group_steps}, {"alone_until", where.alone_until}});
  if (where.best.exists)
    body["best"] = {
        {"step", where.best.step}, {"score", where.best.score}, {"misses", where.best.misses}};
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
  const mapped_file& mapped = files_.emplace_back(map_part(file));
  std::size_t offset = 0;
  const auto claim = [&](std::uint64_t count, std::size_t words) {
    if (count > (mapped.bytes().size() - offset) / sizeof(float) / words)
      throw damaged_checkpoint(fmt::format("{} is cut short", file.string()));
    const std::size_t start = std::exchange(offset, offset + count * words * sizeof(float));
    return stored_records{mapped, start, count, words};
  };
  for (const run_key& run : shard.runs) {
    runs_[{run.tensor, run.field}].push_back(
        {run.elements, files_.size() - 1, claim(run.elements.count, 1).offset});
  }
  for (const table_record& table : shard.tables) {
    const table_record& first = *find_table(table.table);
    if (table.rows.size() != table.waiting.size() || table.dim != first.dim ||
        table.state != first.state) {
      throw damaged_checkpoint(fmt::format("{} contradicts itself on table {}",
                                           (folder_ / manifest_name).string(), table.table));
    }
    for (std::size_t index = 0; index < table.rows.size(); ++index) {
      table_shards_.insert(
          {{table.table, table.first_shard + index},
           {claim(table.rows[index], table_words::row_words(table.dim, table.state.size())),
            claim(table.waiting[index], table_words::waiting_words)}});
    }
  }
}

void checkpoint::verify() const {
  constexpr std::size_t piece_bytes = std::size_t{1} << 20U;
  for (std::size_t index = 0; index < files_.size(); ++index) {
    running_checksum checksum;
    for (std::span<const std::byte> rest = files_[index].bytes(); !rest.empty();) {
      const auto piece = rest.first(std::min(piece_bytes, rest.size()));
      checksum.add(piece);
      files_[index].release(piece);
      rest = rest.subspan(piece.size());
    }
    const shard_record& shard = manifest_.shards[index];
    if (checksum.value() != shard.checksum)
      throw damaged_checkpoint(
          fmt::format("{} fails its checksum", (folder_ / shard.file).string()));
  }
}

std::span<const checkpoint::stored_run> checkpoint::runs_of(const std::string& tensor,
                                                            const std::string& field) const {
  const auto found = runs_.find({tensor, field});
  return found == runs_.end() ? std::span<const stored_run>{} : found->second;
}

std::span<const std::byte> checkpoint::bytes_of(const std::string& file) const {
  const auto found = std::ranges::find(manifest_.shards, file, &shard_record::file);
  if (found == manifest_.shards.end())
    throw failure("checkpoint {} lacks {}", folder_.string(), file);
  return files_[static_cast<std::size_t>(found - manifest_.shards.begin())].bytes();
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
    files_[run.file].read(run.offset + (common.first - run.elements.first) * sizeof(float),
                          std::as_writable_bytes(out.subspan(common.first - first, common.count)));
    filled += common.count;
  }
  if (filled != out.size())
    throw failure("checkpoint {} lacks {} of {}, elements {} to {}", folder_.string(), field,
                  tensor, first, first + out.size() - 1);
}

const table_record* checkpoint::find_table(const std::string& table) const {
  for (const shard_record& shard : manifest_.shards) {
    const auto found = std::ranges::find(shard.tables, table, &table_record::table);
    if (found != shard.tables.end())
      return &*found;
  }
  return nullptr;
}

const stored_table_shard& checkpoint::table_shard(const std::string& table,
                                                  std::size_t shard) const {
  const auto found = table_shards_.find({table, shard});
  if (found == table_shards_.end())
    throw failure("checkpoint {} lacks shard {} of table {}", folder_.string(), shard, table);
  return found->second;
}

std::uint64_t checkpoint::table_rows(const std::string& table) const {
  std::uint64_t count = 0;
  for (std::size_t shard = 0; shard < table_shards; ++shard)
    count += table_shard(table, shard).rows.count;
  return count;
}

}  // namespace troupe::internal
