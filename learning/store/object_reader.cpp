#include "learning/store/object_reader.hpp"

#include <algorithm>
#include <cstring>
#include <optional>
#include <utility>

#include "learning/store/any_path.hpp"

namespace troupe::internal {

object_reader::object_reader(object_store store, std::string key, object_part start)
    : store_(std::move(store)),
      key_(std::move(key)),
      size_(start.size),
      version_(std::move(start.version)) {
  windows_.push_back({0, std::move(start.bytes)});
}

object_reader object_reader::open(const std::filesystem::path& path) {
  const object_path object(path);
  std::optional<object_part> start;
  if (!object.key.empty())
    start = object.store.read(object.key, {0, least_window_bytes});
  if (!start)
    throw object.absence();
  return {object.store, object.key, std::move(*start)};
}

std::size_t object_reader::read_at(std::uint64_t offset, std::span<std::byte> out) {
  out = out.first(std::min<std::uint64_t>(out.size(), size_ - std::min(offset, size_)));
  for (std::size_t done = 0; done < out.size();) {
    const window& held = window_at(offset + done, out.size() - done);
    const std::size_t count =
        std::min<std::uint64_t>(out.size() - done, held.end() - offset - done);
    std::memcpy(&out[done], &held.bytes[offset + done - held.first], count);
    done += count;
  }
  return out.size();
}

const object_reader::window& object_reader::window_at(std::uint64_t offset, std::uint64_t wanted) {
  const auto found = std::ranges::find_if(windows_, [offset](const window& each) {
    return each.first <= offset && offset < each.end();
  });
  if (found != windows_.end()) {
    windows_.splice(windows_.begin(), windows_, found);
    return windows_.front();
  }
  const object_range range = plan_window(offset, wanted);
  std::uint64_t held = range.length;
  windows_.remove_if(
      [&held](const window& each) { return (held += each.bytes.size()) > most_held_bytes; });
  std::optional<object_part> part = store_.read(key_, range);
  if (!part || part->version != version_ || part->bytes.size() != range.length) {
    throw bad_input(
        "{}: was replaced or removed while it was read; leave it as it is, and try again",
        store_.location(key_));
  }
  windows_.push_front({range.offset, std::move(part->bytes)});
  return windows_.front();
}

/// It gives up the window that the new one follows.
object_range object_reader::plan_window(std::uint64_t offset, std::uint64_t wanted) {
  std::uint64_t length = least_window_bytes;
  if (const auto before = std::ranges::find(windows_, offset, &window::end);
      before != windows_.end()) {
    length = std::max<std::uint64_t>(length, 2 * before->bytes.size());
    windows_.erase(before);
  } else if (size_ - offset < length) {
    // A footer is read backwards.
    offset = size_ - std::min(size_, length);
    return {offset, size_ - offset};
  }
  if (expected_end_ > 0) {
    // The last record of a piece of text ends a little beyond it.
    const std::uint64_t left = std::min(expected_end_ - std::min(offset, expected_end_), size_);
    length = left > 0 ? left + least_window_bytes / 4 : least_window_bytes;
  }
  return {offset, std::min({std::max(length, wanted), most_window_bytes, size_ - offset})};
}

}  // namespace troupe::internal
