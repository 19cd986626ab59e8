#include "learning/base/safetensors.hpp"

#include <algorithm>
#include <bit>
#include <cstdint>
#include <cstring>

#include "config/error.hpp"
#include "learning/base/checksum.hpp"
#include "learning/base/safetensors_index.hpp"
#include "learning/base/under_key.hpp"

namespace troupe::internal {
namespace {

static_assert(std::endian::native == std::endian::little, "safetensors files are little-endian");

bool matches_checksum(const mapped_file& file, const std::string& digits) {
  std::uint64_t header_bytes = 0;
  std::memcpy(&header_bytes, file.bytes().data(), sizeof header_bytes);
  const std::size_t place =
      place_of_checksum(file.text().substr(0, sizeof header_bytes + header_bytes), digits);
  if (place == std::string_view::npos)
    return false;
  const std::string zeros(digits.size(), '0');
  running_checksum checksum;
  checksum.add(file.bytes().first(place));
  checksum.add(std::as_bytes(std::span{zeros}));
  checksum.add(file, place + zeros.size());
  return checksum_digits(checksum.value()) == digits;
}

mapped_file copy_safetensors(const std::filesystem::path& file) {
  return mapped_file::copy_of(file, most_unnamed_bytes_in_memory, [&](std::string_view start) {
    under_key(file.native(), [start] { check_safetensors_start(start); });
  });
}

float from_bfloat16(std::uint16_t bits) {
  return std::bit_cast<float>(std::uint32_t{bits} << 16U);
}

/// A half has a sign, 5 bits of exponent biased by 15, and 10 of fraction.
float from_half(std::uint16_t half) {
  const std::uint32_t bits = half;
  const std::uint32_t sign = (bits & 0x8000U) << 16U;
  const std::uint32_t exponent = (bits >> 10U) & 0x1FU;
  const std::uint32_t fraction = bits & 0x3FFU;
  if (exponent == 0) {
    const float subnormal = static_cast<float>(fraction) * 0x1p-24F;
    return sign == 0 ? subnormal : -subnormal;
  }
  const std::uint32_t wide_exponent = exponent == 0x1FU ? 0xFFU : exponent + 127 - 15;
  return std::bit_cast<float>(sign | (wide_exponent << 23U) | (fraction << 13U));
}

/// Copies each element out before converting it, since other writers may not align them.
template <class Stored, class Convert>
void convert_elements(std::string_view bytes, std::size_t first, std::span<float> out,
                      Convert convert) {
  for (std::size_t index = 0; index < out.size(); ++index) {
    Stored stored{};
    std::memcpy(&stored, bytes.data() + (first + index) * sizeof(Stored), sizeof(Stored));
    out[index] = convert(stored);
  }
}

}  // namespace

struct safetensors_file::contents {
  std::string file;
  mapped_file mapping;
  safetensors_index index;

  const tensor_storage& storage_of(const std::string& name) const {
    const auto found = std::ranges::lower_bound(index.tensors, name, {}, &tensor_header::name);
    if (found == index.tensors.end() || found->name != name)
      throw bad_input("{}: has no tensor {}", file, name);
    return index.storage[static_cast<std::size_t>(found - index.tensors.begin())];
  }

  template <class Element>
  std::span<const Element> in_place(const std::string& name, std::string_view wanted) const {
    const auto& [type, bytes] = storage_of(name);
    if (type != wanted)
      throw bad_input("{}: tensor {} has type {}; save it as {}", file, name, type, wanted);
    if (bytes.empty())
      return {};
    if (std::bit_cast<std::uintptr_t>(bytes.data()) % sizeof(Element) != 0) {
      throw bad_input(
          "{}: tensor {} does not begin at a multiple of {} bytes; save the file again with the "
          "safetensors library, which aligns tensors",
          file, name, sizeof(Element));
    }
    const void* const start = bytes.data();
    return {static_cast<const Element*>(start), bytes.size() / sizeof(Element)};
  }
};

safetensors_file::safetensors_file(const std::filesystem::path& file)
    : safetensors_file(file, copy_safetensors(file)) {}

safetensors_file::safetensors_file(const std::filesystem::path& file, const mapped_file& mapping) {
  const auto index = [&] { return index_safetensors(mapping.text()); };
  contents_ =
      std::make_shared<contents>(contents{file.string(), mapping, under_key(file.native(), index)});
  const auto digits = metadata().find(checksum_key);
  if (digits != metadata().end() && !matches_checksum(mapping, digits->second)) {
    throw bad_input(
        "{}: fails its checksum, so it is damaged; take a new copy from its run. If you edited it, "
        "save it without {} in its metadata, and start from that with train.init_from",
        file.string(), checksum_key);
  }
}

std::span<const std::byte> safetensors_file::bytes() const {
  return contents_->mapping.bytes();
}

const std::vector<tensor_header>& safetensors_file::tensors() const {
  return contents_->index.tensors;
}

const std::map<std::string, std::string>& safetensors_file::metadata() const {
  return contents_->index.metadata;
}

const tensor_header* safetensors_file::find(const std::string& name) const {
  const auto found = std::ranges::lower_bound(tensors(), name, {}, &tensor_header::name);
  return found != tensors().end() && found->name == name ? &*found : nullptr;
}

void safetensors_file::read(const std::string& name, std::size_t first,
                            std::span<float> out) const {
  const auto& [type, bytes] = contents_->storage_of(name);
  const std::size_t count = element_count(find(name)->dimensions);
  if (first > count || out.size() > count - first) {
    throw bad_input("{}: tensor {} has {} elements, too few to read {} from element {}",
                    contents_->file, name, count, out.size(), first);
  }
  if (type == "F32") {
    convert_elements<float>(bytes, first, out, std::identity{});
  } else if (type == "F64") {
    convert_elements<double>(bytes, first, out,
                             [](double wide) { return static_cast<float>(wide); });
  } else if (type == "F16") {
    convert_elements<std::uint16_t>(bytes, first, out, from_half);
  } else if (type == "BF16") {
    convert_elements<std::uint16_t>(bytes, first, out, from_bfloat16);
  } else {
    throw bad_input("{}: tensor {} has type {}; only F32, F64, F16 and BF16 can be read",
                    contents_->file, name, type);
  }
}

std::span<const std::uint64_t> safetensors_file::keys_in_place(const std::string& name) const {
  return contents_->in_place<std::uint64_t>(name, "U64");
}

std::span<const float> safetensors_file::floats_in_place(const std::string& name) const {
  return contents_->in_place<float>(name, "F32");
}

void safetensors_file::release(const std::string& name, range elements) const {
  const auto bytes = std::as_bytes(std::span{contents_->storage_of(name).bytes});
  const std::size_t count = element_count(find(name)->dimensions);
  if (const range held = overlap(elements, {0, count}); held.count > 0) {
    const std::size_t each = bytes.size() / count;
    contents_->mapping.release(bytes.subspan(held.first * each, held.count * each));
  }
}

}  // namespace troupe::internal
