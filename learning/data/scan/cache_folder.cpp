#include "learning/data/scan/cache_folder.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <fstream>
#include <system_error>
#include <utility>

#include "config/units.hpp"
#include "learning/base/checksum.hpp"
#include "learning/base/unique_id.hpp"

namespace troupe::internal {
namespace {

namespace fs = std::filesystem;

constexpr const char* cache_name = "cache";
/// Lists the pieces of the job that was last accepted.
constexpr const char* kept_name = "troupe-pieces.txt";
constexpr std::string_view piece_suffix = ".troupe-rows";
constexpr std::string_view draft_suffix = ".troupe-draft";
constexpr std::string_view progress_suffix = ".troupe-progress";

/// Those that Troupe named. A user may have a `cache` of their own.
std::vector<fs::path> own_files_in(const fs::path& folder) {
  std::vector<fs::path> files;
  std::error_code problem;
  for (fs::directory_iterator entry(folder, problem), end; !problem && entry != end;
       entry.increment(problem)) {
    const std::string suffix = entry->path().extension();
    if (suffix == piece_suffix || suffix == draft_suffix || suffix == progress_suffix)
      files.push_back(entry->path());
  }
  return files;
}

fs::path existing_part_of(fs::path folder) {
  std::error_code ignored;
  while (folder.has_relative_path() && !fs::exists(folder, ignored))
    folder = folder.parent_path();
  return folder;
}

/// Half of what would be free without the cache, which leaves as much for checkpoints.
std::uint64_t default_cache_limit(const fs::path& disk, const fs::path& folder) {
  std::error_code problem;
  std::uint64_t bytes = fs::space(disk, problem).available;
  if (problem)
    return UINT64_MAX;
  for (const fs::path& file : own_files_in(folder)) {
    const std::uint64_t size = fs::file_size(file, problem);
    bytes += problem ? 0 : size;
  }
  return bytes / 2;
}

bool write_at(const file_descriptor& file, std::span<const std::byte> bytes, std::uint64_t offset) {
  while (!bytes.empty()) {
    const ssize_t count =
        ::pwrite(file.number(), bytes.data(), bytes.size(), static_cast<off_t>(offset));
    if (count < 0 && errno != EINTR)
      return false;
    const auto written = static_cast<std::size_t>(std::max<ssize_t>(count, 0));
    bytes = bytes.subspan(written);
    offset += written;
  }
  return true;
}

}  // namespace

constinit const size_option cache_option{
    "cache",
    "How much disk the parsed rows may take. By default, half of what is free in the run's folder.",
    optional_key};

std::optional<std::uint64_t> growing_file::add(std::span<const std::byte> first,
                                               std::span<const std::byte> second) {
  const std::uint64_t offset = size_.fetch_add(first.size() + second.size());
  if (write_at(descriptor_, first, offset) && write_at(descriptor_, second, offset + first.size()))
    return offset;
  return std::nullopt;
}

cache_folder::cache_folder(section& data, parsing_share share)
    : share_(std::move(share)),
      folder_(share_.run.empty() ? fs::path() : fs::absolute(share_.run) / cache_name),
      base_(existing_part_of(folder_.parent_path())),
      given_limit_(data.has(cache_option) ? cache_option.read(data) : 0),
      owner_(::getpid()) {
  const fs::path disk = folder_.empty() ? fs::path(folder_for_temporaries()) : base_;
  limit_ = given_limit_ != 0 ? given_limit_ : default_cache_limit(disk, folder_);
  files_of(0, true);
}

std::vector<fs::path> cache_folder::files_of(std::uint64_t key, bool looks_again) {
  const std::string wanted = checksum_digits(key);
  const std::lock_guard lock(mutex_);
  if (looks_again) {
    listed_.clear();
    for (fs::path& file : own_files_in(folder_)) {
      if (file.extension() == piece_suffix)
        listed_.emplace(file.filename().native().substr(0, wanted.size()), file);
    }
  }
  std::vector<fs::path> files;
  for (auto [entry, end] = listed_.equal_range(wanted); entry != end; ++entry)
    files.push_back(entry->second);
  // So that nodes choose alike among equals.
  std::ranges::sort(files);
  return files;
}

void cache_folder::make_folder() {
  if (!is_scanning_)
    return;
  std::error_code ignored;
  fs::create_directories(folder_, ignored);
  has_made_folder_ = true;
}

cache_folder::draft cache_folder::begin_piece(std::uint64_t key) {
  if (!folder_.empty()) {
    make_folder();
    fs::path path = folder_ / fmt::format("{:016x}-{:016x}{}", key, unique_id(), draft_suffix);
    file_descriptor made(::open(path.c_str(), O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0666));
    if (made.is_open())
      return {std::make_shared<growing_file>(std::move(made)), std::move(path)};
  }
  const std::lock_guard lock(mutex_);
  // A forked process would write where its siblings do.
  if (!temporary_ || temporary_owner_ != ::getpid()) {
    file_descriptor made = create_unnamed_file(folder_for_temporaries());
    if (!made.is_open())
      return {.cause = errno};
    temporary_ = std::make_shared<growing_file>(std::move(made));
    temporary_owner_ = ::getpid();
  }
  return {temporary_};
}

fs::path cache_folder::publish(const draft& written) {
  fs::path path = fs::path(written.path).replace_extension(piece_suffix);
  if (::rename(written.path.c_str(), path.c_str()) != 0)
    return {};
  const std::lock_guard lock(mutex_);
  written_.insert(path);
  return path;
}

bool cache_folder::reserve(std::uint64_t bytes, bool is_optional, std::size_t parsing_nodes) {
  const std::lock_guard lock(mutex_);
  const bool is_beyond_share = parsing_nodes > 1 && written_bytes_ + bytes > limit_ / parsing_nodes;
  if (held_bytes_ + bytes > limit_ || (is_optional && is_beyond_share))
    return false;
  held_bytes_ += bytes;
  written_bytes_ += bytes;
  return true;
}

void cache_folder::count(std::int64_t bytes) {
  const std::lock_guard lock(mutex_);
  held_bytes_ += static_cast<std::uint64_t>(bytes);
}

error cache_folder::no_room(const fs::path& input, const draft& tried, int cause) const {
  const bool is_temporary = tried.path.empty();
  const std::string place = is_temporary ? folder_for_temporaries() : folder_.string();
  const std::string_view move = is_temporary ? "set TMPDIR to" : "give --out";
  constexpr std::string_view why = "only plain UTF-8 text can be read without a parsed copy";
  if (cause != 0) {
    return failure("{}: cannot write its parsed rows in {}: {}, and {}; {} a folder with room",
                   input.string(), place, std::generic_category().message(cause), why, move);
  }
  if (given_limit_ != 0) {
    return bad_input("data.cache: the parsed rows pass {} within {}, and {}; raise this key",
                     format_size(limit_), input.string(), why);
  }
  return bad_input(
      "data.cache: the parsed rows pass {}, half of what is free in {}, within {}, and {}; set "
      "this key to more, or {} a folder with more room",
      format_size(limit_), place, input.string(), why, move);
}

void cache_folder::use(const fs::path& file, const fs::path& earlier) {
  const std::lock_guard lock(mutex_);
  used_.erase(earlier);
  if (!file.empty())
    used_.insert(file);
}

fs::path cache_folder::progress_file(std::uint32_t node) const {
  return folder_ / fmt::format("node-{}{}", node, progress_suffix);
}

void cache_folder::keep() {
  const std::lock_guard lock(mutex_);
  if (folder_.empty())
    return;
  for (const fs::path& file : own_files_in(folder_)) {
    if (!used_.contains(file) && file.extension() != progress_suffix)
      ::unlink(file.c_str());
  }
  // Without the list, pieces are only taken back too early, and parsed again.
  const fs::path staged = folder_ / fmt::format("{:016x}{}", unique_id(), draft_suffix);
  std::ofstream list(staged);
  for (const fs::path& file : used_)
    list << file.filename().native() << '\n';
  list.close();
  if (::rename(staged.c_str(), (folder_ / kept_name).c_str()) != 0)
    ::unlink(staged.c_str());
}

void cache_folder::release() {
  if (owner_ != ::getpid() || !has_made_folder_)
    return;
  const std::lock_guard lock(mutex_);
  std::ifstream list(folder_ / kept_name);
  for (std::string name; std::getline(list, name);)
    written_.erase(folder_ / name);
  for (const fs::path& file : std::exchange(written_, {}))
    ::unlink(file.c_str());
  // Only an empty folder goes.
  for (fs::path made = folder_; made != base_ && made.has_relative_path();
       made = made.parent_path())
    ::rmdir(made.c_str());
}

void remove_cache(const fs::path& run) {
  const fs::path folder = run / cache_name;
  const bool was_kept = ::unlink((folder / kept_name).c_str()) == 0;
  const std::vector<fs::path> files = own_files_in(folder);
  for (const fs::path& file : files)
    ::unlink(file.c_str());
  if (was_kept || !files.empty())
    ::rmdir(folder.c_str());
}

}  // namespace troupe::internal
