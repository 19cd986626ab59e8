#include "learning/data/idx_file.hpp"

#include <unistd.h>

#include <algorithm>
#include <array>
#include <new>
#include <utility>

#include "config/error.hpp"
#include "config/units.hpp"

namespace troupe::internal {
namespace {

constexpr std::uint8_t unsigned_byte_type = 0x08;

/// Small enough to stay in the cache between being zeroed and being filled.
constexpr std::size_t piece_bytes = std::size_t{256} << 10U;

/// Images seldom shrink more than this under gzip, so most files need one allocation.
constexpr std::size_t likely_compression = 8;

/// Empty for a code that IDX does not have.
std::string_view element_type_name(std::uint8_t code) {
  switch (code) {
    case unsigned_byte_type:
      return "unsigned bytes";
    case 0x09:
      return "signed bytes";
    case 0x0B:
      return "16-bit integers";
    case 0x0C:
      return "32-bit integers";
    case 0x0D:
      return "32-bit floats";
    case 0x0E:
      return "64-bit floats";
    default:
      return {};
  }
}

std::size_t read_bytes(content_stream& content, std::span<std::uint8_t> out) {
  return content.read(std::as_writable_bytes(out));
}

std::int64_t machine_memory_bytes() {
  return std::int64_t{sysconf(_SC_PHYS_PAGES)} * sysconf(_SC_PAGESIZE);
}

}  // namespace

idx_file::idx_file(std::filesystem::path file) : file_(std::move(file)), content_(file_) {
  std::array<std::uint8_t, 4> magic{};
  const std::size_t count = read_bytes(content_, magic);
  if (count < magic.size())
    throw bad_input("{}: is {}", file_.string(), count == 0 ? "empty" : "truncated in its header");
  const std::string_view type = element_type_name(magic[2]);
  if (magic[0] != 0 || magic[1] != 0 || type.empty() || magic[3] == 0) {
    throw bad_input(
        "{}: is not an IDX file: it begins with {:02x}, where IDX has 00 00 08 and the count of "
        "dimensions",
        file_.string(), fmt::join(magic, " "));
  }
  if (magic[2] != unsigned_byte_type)
    throw bad_input("{}: holds {}, but only unsigned bytes can be read", file_.string(), type);
  read_dimensions(magic[3]);
}

void idx_file::read_dimensions(std::size_t count) {
  while (dimensions_.size() < count) {
    std::array<std::uint8_t, 4> digits{};
    if (read_bytes(content_, digits) < digits.size())
      throw bad_input("{}: is truncated in its header", file_.string());
    std::int64_t dimension = 0;
    for (const std::uint8_t digit : digits)
      dimension = dimension * 256 + digit;
    dimensions_.push_back(dimension);
  }
  if (std::ranges::count(dimensions_, 0) > 0) {
    throw bad_input("{}: has {}: its shape is {}", file_.string(),
                    dimensions_[0] == 0 ? "no rows" : "empty rows", format_shape(dimensions_));
  }
  // Dividing cannot overflow, as multiplying the dimensions could.
  std::int64_t room = machine_memory_bytes();
  for (const std::int64_t dimension : dimensions_)
    room /= dimension;
  if (room == 0) {
    throw bad_input(
        "{}: its header claims the shape {}, which is more than this machine's memory; it may be "
        "damaged, or written little-endian",
        file_.string(), format_shape(dimensions_));
  }
}

std::vector<std::uint8_t> idx_file::read_elements() try {
  const std::size_t claimed = element_count(dimensions_);
  std::vector<std::uint8_t> elements;
  elements.reserve(std::min(claimed, likely_compression * content_.stored_bytes()));
  while (elements.size() < claimed) {
    const std::size_t first = elements.size();
    const std::size_t end = std::min(claimed, first + piece_bytes);
    if (end > elements.capacity())
      elements.reserve(std::min(claimed, 2 * end));
    elements.resize(end);
    const std::size_t held = first + read_bytes(content_, std::span{elements}.subspan(first));
    if (held < end) {
      throw bad_input("{}: is truncated: the shape {} needs {} bytes, but only {} are there",
                      file_.string(), format_shape(dimensions_), claimed, held);
    }
  }
  // Reading past the end is also what verifies a gzip checksum.
  std::array<std::uint8_t, 1> beyond{};
  if (read_bytes(content_, beyond) > 0) {
    throw bad_input("{}: is longer than the {} bytes that its shape {} needs", file_.string(),
                    claimed, format_shape(dimensions_));
  }
  return elements;
} catch (const std::bad_alloc&) {
  throw bad_input("{}: there is not enough memory for its {}", file_.string(),
                  format_size(element_count(dimensions_)));
}

}  // namespace troupe::internal
