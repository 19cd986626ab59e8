#include "learning/base/safetensors_writer.hpp"

#include <array>
#include <bit>
#include <nlohmann/json.hpp>

#include "config/error.hpp"
#include "learning/base/checksum.hpp"
#include "learning/base/safetensors_index.hpp"

namespace troupe::internal {
namespace {

/// A smaller write is not worth a request to the disk of its own.
constexpr std::size_t least_early_sync_bytes = std::size_t{64} << 10U;

std::string framed_header(const std::filesystem::path& file, const nlohmann::json& header) {
  std::string text;
  try {
    text = header.dump();
  } catch (const nlohmann::json::type_error&) {
    throw failure("{}: tensor names and metadata must be UTF-8", file.string());
  }
  // Padding aligns the tensors for readers that use them in place.
  text.resize((text.size() + 7) / 8 * 8, ' ');
  if (text.size() > safetensors_header_limit_bytes) {
    throw failure("{}: its header would take {} bytes, and the limit is {}", file.string(),
                  text.size(), safetensors_header_limit_bytes);
  }
  const auto length = std::bit_cast<std::array<char, 8>>(std::uint64_t{text.size()});
  return text.insert(0, length.data(), length.size());
}

}  // namespace

safetensors_writer::safetensors_writer(file_writer& out, std::span<const tensor_header> tensors,
                                       std::map<std::string, std::string> metadata,
                                       std::span<const tensor_header> key_tensors)
    : out_(out) {
  if (metadata.contains(checksum_key))
    metadata[checksum_key] = checksum_digits(0);
  auto header = nlohmann::json::object();
  if (!metadata.empty())
    header["__metadata__"] = metadata;
  const auto add = [&](const tensor_header& tensor, const char* type, std::size_t element_bytes) {
    if (tensor.name == "__metadata__" || header.contains(tensor.name))
      throw failure("{}: the tensor name {} is already taken", out.path().string(), tensor.name);
    const std::size_t size = element_count(tensor.dimensions) * element_bytes;
    const range bytes{missing_bytes_.fetch_add(size), size};
    header[tensor.name] = {{"dtype", type},
                           {"shape", tensor.dimensions},
                           {"data_offsets", {bytes.first, bytes.end()}}};
    return bytes;
  };
  // The wider elements come first, since the format allows no gap to align them.
  for (const tensor_header& tensor : key_tensors)
    key_tensors_.push_back(add(tensor, "U64", sizeof(std::uint64_t)));
  for (const tensor_header& tensor : tensors)
    tensors_.push_back(add(tensor, "F32", sizeof(float)));
  header_ = framed_header(out.path(), header);
  out.write(header_);
}

void safetensors_writer::write(std::size_t tensor, std::size_t first,
                               std::span<const float> values) {
  write_bytes(tensors_.at(tensor), first * sizeof(float), std::as_bytes(values));
}

void safetensors_writer::write_keys(std::size_t tensor, std::size_t first,
                                    std::span<const std::uint64_t> keys) {
  write_bytes(key_tensors_.at(tensor), first * sizeof(std::uint64_t), std::as_bytes(keys));
}

void safetensors_writer::write_bytes(range tensor, std::size_t offset,
                                     std::span<const std::byte> bytes) {
  if (offset + bytes.size() > tensor.count)
    throw failure("{}: a tensor was given more elements than it has", out_.path().string());
  const std::size_t start = header_.size() + tensor.first + offset;
  out_.write_at(start, bytes);
  if (bytes.size() >= least_early_sync_bytes)
    out_.begin_sync(start, bytes.size());
  missing_bytes_ -= bytes.size();
}

void safetensors_writer::finish() {
  if (missing_bytes_ != 0)
    throw failure("{}: a tensor was not given all of its elements", out_.path().string());
  const std::size_t place = place_of_checksum(header_, checksum_digits(0));
  if (place == std::string_view::npos)
    return;
  running_checksum checksum;
  checksum.add(out_.map());
  const std::string digits = checksum_digits(checksum.value());
  out_.write_at(place, std::as_bytes(std::span{digits}));
}

}  // namespace troupe::internal
