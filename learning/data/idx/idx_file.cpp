#include "learning/data/idx/idx_file.hpp"

#include <algorithm>
#include <array>
#include <limits>
#include <new>
#include <utility>

#include "config/error.hpp"
#include "config/resources.hpp"
#include "config/shortage.hpp"
#include "config/units.hpp"
#include "learning/base/vectorised.hpp"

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

error too_large(const std::filesystem::path& file, const shape& dimensions) {
  return bad_input(
      "{}: its header claims the shape {}, which is more than the {}; it may be damaged, or "
      "written little-endian",
      file.string(), format_shape(dimensions), usable_memory().description);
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
  if (!holds_at_most(dimensions_, std::numeric_limits<std::int64_t>::max()))
    throw too_large(file_, dimensions_);
}

void idx_file::require_fits_memory() const {
  if (!holds_at_most(dimensions_, static_cast<std::int64_t>(usable_memory().amount)))
    throw too_large(file_, dimensions_);
}

void idx_file::read_rows(std::size_t count, std::vector<std::uint8_t>& out) {
  const std::size_t claimed = element_count(dimensions_);
  const std::size_t row_bytes = claimed / static_cast<std::size_t>(dimensions_[0]);
  const std::size_t wanted = count * row_bytes;
  out.clear();
  try {
    out.reserve(std::min(wanted, likely_compression * content_.stored_bytes()));
    while (out.size() < wanted) {
      const std::size_t first = out.size();
      const std::size_t end = std::min(wanted, first + piece_bytes);
      if (end > out.capacity())
        out.reserve(std::min(wanted, 2 * end));
      out.resize(end);
      const std::size_t held = first + read_bytes(content_, std::span{out}.subspan(first));
      if (held < end) {
        throw bad_input("{}: is truncated: the shape {} needs {} bytes, but only {} are there",
                        file_.string(), format_shape(dimensions_), claimed,
                        rows_read_ * row_bytes + held);
      }
    }
  } catch (const std::bad_alloc& thrown) {
    throw failure("{}: cannot hold its {}: {}", file_.string(), format_size(wanted),
                  explained(thrown).what());
  }
  rows_read_ += count;
  if (rows_left() == 0)
    require_end();
}

void idx_file::require_end() {
  // Reading past the end is also what verifies a gzip checksum.
  std::array<std::uint8_t, 1> beyond{};
  if (read_bytes(content_, beyond) > 0) {
    throw bad_input("{}: is longer than the {} bytes that its shape {} needs", file_.string(),
                    element_count(dimensions_), format_shape(dimensions_));
  }
}

bool holds_at_most(const shape& dimensions, std::int64_t most) {
  for (const std::int64_t dimension : dimensions)
    most /= dimension;
  return most > 0;
}

shape image_shape(const idx_file& images, const idx_file* labels) {
  shape row_shape(images.dimensions().begin() + 1, images.dimensions().end());
  if (row_shape.empty() && labels != nullptr && labels->dimensions().size() > 1) {
    throw bad_input("{}: holds labels; the images and the labels are swapped",
                    images.path().string());
  }
  if (row_shape.empty() || row_shape.size() > 3) {
    throw bad_input("{}: has shape {}, but images need 2, 3 or 4 dimensions",
                    images.path().string(), format_shape(images.dimensions()));
  }
  if (row_shape.size() == 2)
    row_shape.insert(row_shape.begin(), 1);
  return row_shape;
}

void require_labels_of(const idx_file& images, const idx_file& labels) {
  if (labels.dimensions().size() != 1) {
    throw bad_input("{}: has shape {}, but labels need one dimension", labels.path().string(),
                    format_shape(labels.dimensions()));
  }
  if (labels.dimensions()[0] != images.dimensions()[0]) {
    throw bad_input("{}: has {} labels, but {} has {} images", labels.path().string(),
                    labels.dimensions()[0], images.path().string(), images.dimensions()[0]);
  }
}

/// Divides, since multiplying by 1/255 rounds some bytes differently from PyTorch.
TROUPE_VECTORISED void scale_to_unit(std::span<const std::uint8_t> bytes, float* out) {
#pragma omp simd
  for (std::size_t index = 0; index < bytes.size(); ++index)
    out[index] = static_cast<float>(bytes[index]) / 255.0F;
}

}  // namespace troupe::internal
