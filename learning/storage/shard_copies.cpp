#include "learning/storage/shard_copies.hpp"

#include "learning/base/checksum.hpp"

namespace troupe::internal {
namespace {

namespace fs = std::filesystem;

constexpr const char* servers_folder = "servers";
constexpr const char* newest_copies = "newest";
constexpr const char* earlier_copies = "earlier";

/// Beyond this, the files of one checkpoint could together outgrow memory.
constexpr std::size_t most_fetched_bytes_in_memory = std::size_t{1} << 20U;

std::optional<mapped_file> map_if_whole(const fs::path& file, const shard_record& shard) {
  try {
    mapped_file mapped(file);
    running_checksum checksum;
    checksum.add(mapped);
    return checksum.value() == shard.checksum ? std::optional{std::move(mapped)} : std::nullopt;
  } catch (const error&) {
    // It is not here, or its Server has just dropped it.
    return std::nullopt;
  }
}

std::optional<mapped_file> find_copy(const run_place& run, const shard_record& shard) {
  if (run.work().empty())
    return std::nullopt;
  std::error_code absent;
  for (const fs::path& server : fs::directory_iterator(run.work() / servers_folder, absent)) {
    for (const char* copies : {newest_copies, earlier_copies}) {
      if (auto found = map_if_whole(server / copies / checksum_digits(shard.checksum), shard))
        return found;
    }
  }
  return std::nullopt;
}

void read_verified(const object_store& objects, const object_info& object,
                   const shard_record& shard, file_writer* out) {
  running_checksum checksum;
  const bool is_whole = objects.read_pieces(object, [&](std::string_view piece) {
    checksum.add(std::as_bytes(std::span(piece)));
    if (out != nullptr)
      out->write(piece);
  });
  if (!is_whole || checksum.value() != shard.checksum)
    throw damaged_checkpoint(fmt::format("{} {}", objects.location(object.key),
                                         is_whole ? "fails its checksum" : "is missing"));
}

}  // namespace

fs::path server_folder(const run_place& run, std::uint32_t server) {
  return run.work() / servers_folder / std::to_string(server);
}

void keep_shard_copies(const run_place& run, std::uint32_t server, const fs::path& staged,
                       std::span<const shard_record> shards) {
  // A copy that cannot be kept is fetched when it is needed.
  std::error_code ignored;
  const fs::path newest = server_folder(run, server) / newest_copies;
  const fs::path earlier = server_folder(run, server) / earlier_copies;
  fs::remove_all(earlier, ignored);
  fs::rename(newest, earlier, ignored);
  fs::create_directory(newest, ignored);
  for (const shard_record& shard : shards) {
    const std::string name = checksum_digits(shard.checksum);
    const bool is_new = fs::exists(staged / shard.file, ignored);
    fs::create_hard_link(is_new ? staged / shard.file : earlier / name, newest / name, ignored);
  }
  fs::remove_all(staged, ignored);
}

mapped_file fetch_shard(const run_place& run, const std::string& key, const shard_record& shard,
                        std::optional<std::uint32_t> server) {
  if (auto copy = find_copy(run, shard))
    return *std::move(copy);
  const object_store objects = run.objects();
  const auto object = objects.find(key);
  if (!object)
    throw damaged_checkpoint(fmt::format("{} is missing", objects.location(key)));
  if (!server) {
    file_writer out =
        file_writer::unnamed(objects.location(key), object->size, most_fetched_bytes_in_memory);
    read_verified(objects, *object, shard, &out);
    return out.map();
  }
  const fs::path copy =
      server_folder(run, *server) / newest_copies / checksum_digits(shard.checksum);
  std::error_code ignored;
  fs::create_directories(copy.parent_path(), ignored);
  // Whoever still maps an earlier attempt must not see it shrink.
  fs::remove(copy, ignored);
  file_writer out(copy);
  read_verified(objects, *object, shard, &out);
  return out.map();
}

void verify_stored_shard(const run_place& run, const object_info& object,
                         const shard_record& shard) {
  read_verified(run.objects(), object, shard, nullptr);
}

}  // namespace troupe::internal
