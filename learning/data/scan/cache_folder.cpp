#include "learning/data/scan/cache_folder.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdlib>
#include <fstream>
#include <future>
#include <iterator>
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
/// An empty file whose name counts the folders that were made, for whichever node leaves last.
constexpr std::string_view made_suffix = ".troupe-made";

/// Those that Troupe named. A user may have a `cache` of their own.
std::vector<fs::path> own_files_in(const fs::path& folder) {
  std::vector<fs::path> files;
  std::error_code problem;
  for (fs::directory_iterator entry(folder, problem), end; !problem && entry != end;
       entry.increment(problem)) {
    const std::string suffix = entry->path().extension();
    if (suffix == piece_suffix || suffix == draft_suffix || suffix == progress_suffix ||
        suffix == made_suffix)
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

std::uint64_t bytes_of(const std::vector<fs::path>& files) {
  std::uint64_t bytes = 0;
  for (const fs::path& file : files) {
    std::error_code problem;
    const std::uint64_t size = fs::file_size(file, problem);
    bytes += problem ? 0 : size;
  }
  return bytes;
}

/// A piece's file is named by the piece's key, a dash and a random number.
std::string key_in(const fs::path& file) {
  const std::string name = file.filename();
  return name.substr(0, name.find('-'));
}

std::set<fs::path> kept_files_in(const fs::path& folder) {
  std::set<fs::path> files;
  std::ifstream list(folder / kept_name);
  for (std::string name; std::getline(list, name);)
    files.insert(folder / name);
  return files;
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

/// A node whose cache is its own has nobody to share the parsing with.
parsing_share share_of_cache(parsing_share share) {
  if (share.cache_in.empty())
    return share;
  return {.run = share.cache_in, .is_fresh = share.is_fresh, .note = share.note};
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
    : share_(share_of_cache(std::move(share))),
      folder_(share_.run.empty() ? fs::path() : fs::absolute(share_.run) / cache_name),
      given_limit_(data.has(cache_option) ? cache_option.read(data) : 0),
      owner_(::getpid()) {
  look();
  limit_ = given_limit_ != 0 ? given_limit_ : UINT64_MAX;
  std::error_code problem;
  const fs::space_info disk = fs::space(
      folder_.empty() ? fs::path(folder_for_temporaries()) : existing_part_of(folder_), problem);
  // Some file systems know no size.
  if (given_limit_ != 0 || problem || disk.capacity == 0)
    return;
  // As much again stays free for checkpoints, also while stale pieces are still there.
  limit_ = (disk.available + bytes_of(own_files_in(folder_))) / 2;
  writing_limit_ = disk.available / 2;
}

void cache_folder::look() {
  const std::lock_guard lock(mutex_);
  const auto start = std::chrono::steady_clock::now();
  listed_.clear();
  for (const fs::path& file : own_files_in(folder_)) {
    if (file.extension() == piece_suffix)
      listed_.emplace(key_in(file), file);
  }
  next_look_ = start + 10 * (std::chrono::steady_clock::now() - start);
}

void cache_folder::look_if_due() {
  std::unique_lock lock(mutex_);
  if (std::chrono::steady_clock::now() < next_look_)
    return;
  lock.unlock();
  look();
}

std::vector<fs::path> cache_folder::files_of(std::uint64_t key) const {
  const std::lock_guard lock(mutex_);
  std::vector<fs::path> files;
  for (auto [entry, end] = listed_.equal_range(checksum_digits(key)); entry != end; ++entry)
    files.push_back(entry->second);
  // So that nodes choose alike among equals.
  std::ranges::sort(files);
  return files;
}

void cache_folder::make_folder() {
  if (!is_scanning_)
    return;
  has_made_folder_ = true;
  const fs::path existing = existing_part_of(folder_);
  const auto count = std::ranges::distance(folder_) - std::ranges::distance(existing);
  std::error_code ignored;
  if (count == 0)
    return;
  fs::create_directories(folder_, ignored);
  std::ofstream(folder_ / fmt::format("{}{}", count, made_suffix)).close();
}

cache_folder::draft cache_folder::begin_piece(std::uint64_t key) {
  if (!folder_.empty()) {
    make_folder();
    fs::path path = folder_ / fmt::format("{:016x}-{:016x}{}", key, unique_id(), draft_suffix);
    // The data may be closed to others, if only by a folder above it.
    file_descriptor made(::open(path.c_str(), O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0600));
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
  const std::uint64_t own_limit =
      is_optional && parsing_nodes > 1 ? limit_ / parsing_nodes : UINT64_MAX;
  if (held_bytes_ + bytes > limit_ || written_bytes_ + bytes > std::min(own_limit, writing_limit_))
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
  std::set<std::string> keys;
  for (const fs::path& file : used_)
    keys.insert(key_in(file));
  const std::set<fs::path> kept_before = kept_files_in(folder_);
  for (const fs::path& file : own_files_in(folder_)) {
    // Another node may have parsed the same piece for itself, and takes that back when it ends.
    const bool may_be_read = share_.node_names.size() > 1 && file.extension() == piece_suffix &&
                             keys.contains(key_in(file)) && !kept_before.contains(file);
    if (!used_.contains(file) && !may_be_read && file.extension() != progress_suffix)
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
  for (const fs::path& file : kept_files_in(folder_))
    written_.erase(file);
  for (const fs::path& file : std::exchange(written_, {}))
    ::unlink(file.c_str());
  const std::vector<fs::path> left = own_files_in(folder_);
  if (std::ranges::any_of(left,
                          [](const fs::path& file) { return file.extension() != made_suffix; }))
    return;
  long count = 0;
  for (const fs::path& file : left) {
    count = std::max(count, std::strtol(file.filename().c_str(), nullptr, 10));
    ::unlink(file.c_str());
  }
  // Only an empty folder goes.
  for (fs::path made = folder_; count > 0 && ::rmdir(made.c_str()) == 0; --count)
    made = made.parent_path();
}

void remove_cache(const fs::path& run) {
  const fs::path folder = run / cache_name;
  const bool was_kept = ::unlink((folder / kept_name).c_str()) == 0;
  const std::vector<fs::path> files = own_files_in(folder);
  // Freeing the files' pages takes a tenth as long as parsing them did.
  std::atomic<std::size_t> next = 0;
  const auto remove_next = [&] {
    for (std::size_t file = next++; file < files.size(); file = next++)
      ::unlink(files[file].c_str());
  };
  std::future<void> helper = std::async(std::launch::async | std::launch::deferred, remove_next);
  remove_next();
  helper.get();
  if (was_kept || !files.empty())
    ::rmdir(folder.c_str());
}

}  // namespace troupe::internal
