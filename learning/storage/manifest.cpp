#include "learning/storage/manifest.hpp"

#include <charconv>
#include <nlohmann/json.hpp>

#include "learning/base/checksum.hpp"
#include "learning/net/graph/stored_defaults.hpp"
#include "learning/storage/run_files.hpp"

namespace troupe::internal {
namespace {

using nlohmann::json;

constexpr int checkpoint_format = 2;

std::string checksum_of(const json& content) {
  const std::string text = content.dump();
  return checksum_digits(XXH3_64bits(text.data(), text.size()));
}

json to_json(const shard_record& shard) {
  json runs = json::array();
  for (const run_key& run : shard.runs)
    runs.push_back({{"tensor", run.tensor},
                    {"field", run.field},
                    {"first", run.elements.first},
                    {"count", run.elements.count}});
  json result = {
      {"file", shard.file}, {"checksum", checksum_digits(shard.checksum)}, {"runs", runs}};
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
  if (digits != checksum_digits(record.checksum) || record.file.find('/') != std::string::npos)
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

/// The manifest's content, once its checksum has held.
json checked_content(const std::filesystem::path& file) {
  constexpr int deepest = 16;
  try {
    const mapped_file mapped = map_checkpoint_file(file, most_unnamed_bytes_in_memory);
    const auto shallow = [](int depth, json::parse_event_t, json&) { return depth <= deepest; };
    const json whole = json::parse(mapped.text(), shallow);
    if (whole.at("checksum") == checksum_of(whole.at("content")))
      return whole.at("content");
  } catch (const json::exception&) {
    throw damaged_checkpoint(fmt::format("{} is cut short or garbled", file.string()));
  }
  throw damaged_checkpoint(fmt::format("{} fails its checksum", file.string()));
}

}  // namespace

mapped_file map_checkpoint_file(const std::filesystem::path& file,
                                std::optional<std::size_t> copied_in_memory) {
  std::error_code problem;
  const auto type = std::filesystem::status(file, problem).type();
  if (type == std::filesystem::file_type::not_found)
    throw damaged_checkpoint(fmt::format("{} is missing", file.string()));
  try {
    return copied_in_memory ? mapped_file::copy_of(file, *copied_in_memory) : mapped_file(file);
  } catch (const error& unreadable) {
    throw failure("cannot read a checkpoint: {}", unreadable.what());
  }
}

manifest read_manifest(const std::filesystem::path& folder) {
  const std::filesystem::path file = folder / run_files::manifest;
  const json content = checked_content(file);
  try {
    if (content.at("format") != 1 && content.at("format") != checkpoint_format)
      throw failure("{} has format {}, but this version of Troupe reads up to {}; upgrade Troupe",
                    file.string(), content.at("format").dump(), checkpoint_format);
    manifest result{{content.at("step"), content.at("updates"), content.at("epoch"),
                     content.at("row"), content.at("train_nanoseconds")},
                    with_defaults(content.at("identity").get<job_identity>())};
    for (const json& shard : content.at("shards"))
      result.shards.push_back(shard_from(shard, file));
    result.where.group_steps = content.value("group_steps", std::vector<std::uint64_t>{});
    result.where.alone_until = content.value("alone_until", std::uint64_t{0});
    if (const auto best = content.find("best"); best != content.end())
      result.where.best = {true, best->at("step"), best->at("score"), best->at("misses")};
    result.where.best.last_step_is_better = content.value("last_step_is_better", false);
    if (const auto plateau = content.find("plateau"); plateau != content.end())
      result.where.plateau = {plateau->at("score").get<double>(), plateau->at("misses"),
                              plateau->at("cuts")};
    result.preprocessing = content.value("preprocessing", "");
    result.model = content.value("model", "");
    result.arithmetic = content.value("arithmetic", job_identity{});
    return result;
  } catch (const json::exception& cause) {
    throw damaged_checkpoint(fmt::format("{}: {}", file.string(), cause.what()));
  }
}

std::optional<manifest> newest_manifest(const std::filesystem::path& run) {
  // A live run removes old checkpoints as it commits new ones, so the list may have to be renewed.
  std::vector<std::uint64_t> tried;
  for (auto steps = committed_steps(run); steps != tried; steps = committed_steps(run)) {
    for (const std::uint64_t step : steps) {
      try {
        return read_manifest(checkpoint_folder(run, step));
      } catch (const damaged_checkpoint&) {
        continue;
      } catch (const error&) {
        if (std::filesystem::exists(checkpoint_folder(run, step)))
          throw;
      }
    }
    tried = steps;
  }
  return std::nullopt;
}

void write_manifest(const std::filesystem::path& folder, const manifest& content) {
  json shards = json::array();
  for (const shard_record& shard : content.shards)
    shards.push_back(to_json(shard));
  json body = {
      {"format", checkpoint_format},      {"step", content.where.step},
      {"updates", content.where.updates}, {"epoch", content.where.epoch},
      {"row", content.where.row},         {"train_nanoseconds", content.where.train_nanoseconds},
      {"identity", content.identity},     {"shards", shards}};
  if (!content.preprocessing.empty())
    body["preprocessing"] = content.preprocessing;
  if (!content.model.empty())
    body["model"] = content.model;
  if (!content.arithmetic.empty())
    body["arithmetic"] = content.arithmetic;
  const job_position& where = content.where;
  if (!where.group_steps.empty())
    body.update({{"group_steps", where.group_steps}, {"alone_until", where.alone_until}});
  if (where.best.exists)
    body["best"] = {
        {"step", where.best.step}, {"score", where.best.score}, {"misses", where.best.misses}};
  if (where.best.last_step_is_better)
    body["last_step_is_better"] = true;
  if (const plateau_state& plateau = where.plateau; plateau.best_score)
    body["plateau"] = {
        {"score", *plateau.best_score}, {"misses", plateau.misses}, {"cuts", plateau.cuts}};
  file_writer out(folder / run_files::manifest);
  out.write(json{{"checksum", checksum_of(body)}, {"content", body}}.dump());
  out.sync_and_close();
  sync_folder(folder);
}

}  // namespace troupe::internal
