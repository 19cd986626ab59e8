#include "learning/storage/manifest.hpp"

#include <algorithm>
#include <charconv>
#include <iterator>
#include <nlohmann/json.hpp>

#include "learning/base/checksum.hpp"
#include "learning/net/graph/stored_defaults.hpp"
#include "learning/storage/run_files.hpp"

namespace troupe::internal {
namespace {

using nlohmann::json;

/// Format 3 adds row files, so a checkpoint without any is of format 2.
constexpr int newest_format = 3;

std::string checksum_of_text(std::string_view text) {
  return checksum_digits(XXH3_64bits(text.data(), text.size()));
}

/// A manifest may have ten thousand, so each is a list and not an object.
json piece_to_json(const table_piece& piece) {
  return json::array({piece.shard, piece.offset, piece.rows, piece.waiting,
                      checksum_digits(piece.checksum), piece.update, piece.kept_from.last_update,
                      piece.kept_from.key});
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
  for (const table_record& table : shard.tables) {
    result["tables"].push_back({{"table", table.table},
                                {"dim", table.dim},
                                {"state", table.state},
                                {"first_shard", table.first_shard},
                                {"rows", table.rows},
                                {"waiting", table.waiting}});
    if (!table.pieces.empty())
      result["tables"].back()["pieces"] = table.pieces;
  }
  if (shard.is_row_file())
    result.update({{"step", shard.step}, {"bytes", shard.bytes}, {"modified", shard.modified}});
  for (const table_pieces& table : shard.pieces) {
    json& listed = result["pieces"][table.table];
    for (const table_piece& piece : table.pieces)
      listed.push_back(piece_to_json(piece));
  }
  return result;
}

damaged_checkpoint malformed_shard(const std::filesystem::path& manifest_file) {
  return damaged_checkpoint(
      fmt::format("{} has a shard with a malformed name or checksum", manifest_file.string()));
}

std::uint64_t checksum_from(const json& text, const std::filesystem::path& manifest_file) {
  const auto& digits = text.get_ref<const std::string&>();
  std::uint64_t checksum = 0;
  std::from_chars(digits.data(), digits.data() + digits.size(), checksum, 16);
  if (digits != checksum_digits(checksum))
    throw malformed_shard(manifest_file);
  return checksum;
}

table_piece piece_from(const json& piece, const std::filesystem::path& manifest_file) {
  return {.shard = piece.at(0),
          .offset = piece.at(1),
          .rows = piece.at(2),
          .waiting = piece.at(3),
          .checksum = checksum_from(piece.at(4), manifest_file),
          .update = piece.at(5),
          .kept_from = {piece.at(6), piece.at(7)}};
}

shard_record shard_from(const json& shard, const std::filesystem::path& manifest_file) {
  shard_record record{shard.at("file"), checksum_from(shard.at("checksum"), manifest_file)};
  if (record.file.find('/') != std::string::npos)
    throw malformed_shard(manifest_file);
  for (const json& run : shard.at("runs"))
    record.runs.push_back({run.at("tensor"), run.at("field"), {run.at("first"), run.at("count")}});
  for (const json& table : shard.value("tables", json::array()))
    record.tables.push_back(
        {table.at("table"), table.at("dim"), table.at("state").get<std::vector<std::string>>(),
         table.at("first_shard"), table.at("rows").get<std::vector<std::uint64_t>>(),
         table.at("waiting").get<std::vector<std::uint64_t>>(),
         table.value("pieces", std::vector<std::uint32_t>{})});
  if (!shard.contains("pieces"))
    return record;
  record.step = shard.at("step");
  record.bytes = shard.at("bytes");
  record.modified = shard.at("modified");
  for (const auto& [table, listed] : shard.at("pieces").get_ref<const json::object_t&>()) {
    record.pieces.push_back({table});
    for (const json& piece : listed)
      record.pieces.back().pieces.push_back(piece_from(piece, manifest_file));
  }
  return record;
}

/// The manifest's content, once its checksum has held.
json checked_content(std::string_view text, const std::filesystem::path& file) {
  constexpr int deepest = 16;
  try {
    const auto shallow = [](int depth, json::parse_event_t, json&) { return depth <= deepest; };
    json whole = json::parse(text, shallow);
    if (whole.at("checksum") == checksum_of_text(whole.at("content").dump()))
      return std::move(whole.at("content"));
  } catch (const json::exception&) {
    throw damaged_checkpoint(fmt::format("{} is cut short or garbled", file.string()));
  }
  throw damaged_checkpoint(fmt::format("{} fails its checksum", file.string()));
}

}  // namespace

bool shard_record::has_table_shards(range shards) const {
  const auto is_wanted = [shards](const table_piece& piece) {
    return piece.shard >= shards.first && piece.shard < shards.end();
  };
  const auto has_records = [shards](const table_record& table) {
    return overlap(shards, {table.first_shard, table.rows.size()}).count > 0;
  };
  const auto has_pieces = [&](const table_pieces& table) {
    return std::ranges::any_of(table.pieces, is_wanted);
  };
  return std::ranges::any_of(tables, has_records) || std::ranges::any_of(pieces, has_pieces);
}

void add_row_files(std::vector<shard_record>& files, std::vector<shard_record> added) {
  for (shard_record& file : added) {
    if (const auto known = std::ranges::find(files, file.file, &shard_record::file);
        known != files.end())
      std::ranges::move(file.pieces, std::back_inserter(known->pieces));
    else
      files.push_back(std::move(file));
  }
  std::ranges::stable_sort(files, {}, &shard_record::step);
}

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
  return parse_manifest(map_checkpoint_file(file, most_unnamed_bytes_in_memory).text(), file);
}

manifest parse_manifest(std::string_view text, const std::filesystem::path& file) {
  const json content = checked_content(text, file);
  try {
    if (const json& format = content.at("format");
        format != 1 && format != 2 && format != newest_format)
      throw failure("{} has format {}, but this version of Troupe reads up to {}; upgrade Troupe",
                    file.string(), content.at("format").dump(), newest_format);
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

std::string manifest_text(const manifest& content) {
  json shards = json::array();
  for (const shard_record& shard : content.shards)
    shards.push_back(to_json(shard));
  const bool has_row_files = std::ranges::any_of(
      content.shards, [](const shard_record& shard) { return shard.is_row_file(); });
  json body = {{"format", has_row_files ? newest_format : 2},
               {"step", content.where.step},
               {"updates", content.where.updates},
               {"epoch", content.where.epoch},
               {"row", content.where.row},
               {"train_nanoseconds", content.where.train_nanoseconds},
               {"identity", content.identity}};
  body["shards"] = std::move(shards);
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
  const std::string text = body.dump();
  return fmt::format(R"({{"checksum":"{}","content":{}}})", checksum_of_text(text), text);
}

void write_manifest(const std::filesystem::path& folder, const manifest& content) {
  file_writer out(folder / run_files::manifest);
  out.write(manifest_text(content));
  out.sync_and_close();
  sync_folder(folder);
}

}  // namespace troupe::internal
