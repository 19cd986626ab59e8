#include "learning/data/scan/input_file.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>
#include <xxhash.h>

#include <algorithm>
#include <array>
#include <string>
#include <utility>

#include "learning/base/file_io.hpp"
#include "learning/data/hive_parts.hpp"
#include "learning/store/any_path.hpp"

namespace troupe::internal {
namespace {

constexpr std::uint64_t sample_bytes = 512;

std::int64_t nanoseconds_of(timespec time) {
  return time.tv_sec * 1'000'000'000 + time.tv_nsec;
}

/// The first and last bytes, and some at even steps between them.
std::string samples_of(const file_descriptor& file, std::uint64_t bytes) {
  const std::uint64_t count = std::clamp<std::uint64_t>(bytes >> 18U, 8, 64);
  const std::uint64_t last = bytes - std::min(bytes, sample_bytes);
  std::string samples(count * sample_bytes, '\0');
  for (std::uint64_t number = 0; number < count; ++number) {
    const auto offset = static_cast<off_t>(last * number / (count - 1));
    if (::pread(file.number(), &samples[number * sample_bytes], sample_bytes, offset) < 0)
      break;
  }
  return samples;
}

std::uint64_t likeness_of(const std::filesystem::path& file, std::uint64_t bytes,
                          std::string seen) {
  // A folder such as `day=2024-01-01` gives its files a column.
  for (const auto& [name, value] : hive_parts(file))
    seen.append(name).append("=").append(value).append("/");
  return XXH3_64bits_withSeed(seen.data(), seen.size(), bytes);
}

}  // namespace

input_file::input_file(std::filesystem::path file, std::optional<object_info> listed)
    : path(std::move(file)) {
  if (is_s3(path)) {
    if (!listed)
      listed = object_path(path).look_up();
    is_readable = listed && !is_folder_entry(*listed);
    if (is_readable) {
      bytes = listed->size;
      stamp = likeness = likeness_of(path, bytes, listed->version);
    }
    return;
  }
  const file_descriptor opened(::open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY));
  struct stat status {};
  is_readable = ::fstat(opened.number(), &status) == 0 && S_ISREG(status.st_mode);
  if (!is_readable)
    return;
  bytes = static_cast<std::uint64_t>(status.st_size);
  changed_at = nanoseconds_of(status.st_ctim);
  modified_at = nanoseconds_of(status.st_mtim);
  // The device is left out, since each machine has its own number for a shared one.
  const std::array<std::int64_t, 4> marks{static_cast<std::int64_t>(status.st_ino), status.st_size,
                                          modified_at, changed_at};
  stamp = XXH3_64bits(marks.data(), sizeof marks);
  likeness = likeness_of(path, bytes, samples_of(opened, bytes));
}

}  // namespace troupe::internal
