#include "learning/storage/checkpoint.hpp"

#include <algorithm>
#include <bit>
#include <memory>

#include "learning/base/checksum.hpp"
#include "learning/storage/run_files.hpp"
#include "learning/tables/table_snapshot.hpp"

namespace troupe::internal {

static_assert(std::endian::native == std::endian::little, "shards hold little-endian floats");

shard_record write_shard(const std::filesystem::path& file, std::vector<run_key> runs,
                         std::span<const std::span<const float>> values,
                         std::span<const std::shared_ptr<table_snapshot>> tables) {
  running_checksum checksum;
  file_writer out(file);
  range unsynced;
  const auto write = [&](std::span<const float> words) {
    checksum.add(std::as_bytes(words));
    out.write(std::as_bytes(words));
    unsynced.count += words.size_bytes();
    if (unsynced.count >= std::size_t{1} << 20U) {
      out.begin_sync(unsynced.first, unsynced.count);
      unsynced = {unsynced.end(), 0};
    }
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
      const shard_records& taken = snapshot->take(shard);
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

checkpoint::checkpoint(std::filesystem::path folder) : checkpoint(std::move(folder), false) {}

checkpoint checkpoint::copy_of(std::filesystem::path folder) {
  return {std::move(folder), true};
}

checkpoint::checkpoint(std::filesystem::path folder, bool copies)
    : folder_(std::move(folder)), manifest_(read_manifest(folder_)) {
  for (const shard_record& shard : manifest_.shards) {
    const std::size_t share = most_unnamed_bytes_in_memory / manifest_.shards.size();
    files_.push_back(
        map_checkpoint_file(folder_ / shard.file, copies ? std::optional{share} : std::nullopt));
    index_shard(shard);
  }
}

void checkpoint::index_shard(const shard_record& shard) {
  const std::filesystem::path file = folder_ / shard.file;
  const mapped_file& mapped = files_.back();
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
                                           (folder_ / run_files::manifest).string(), table.table));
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
  for (std::size_t index = 0; index < files_.size(); ++index) {
    running_checksum checksum;
    checksum.add(files_[index]);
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
