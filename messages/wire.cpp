#include "messages/wire.hpp"

namespace troupe::internal {

void wire_writer::append(const void* bytes, std::size_t size) {
  const auto* const first = static_cast<const char*>(bytes);
  out_.insert(out_.end(), first, first + size);
}

void wire_writer::write(const std::string& text) {
  write(static_cast<std::uint32_t>(text.size()));
  append(text.data(), text.size());
}

std::span<const char> wire_reader::take(std::size_t size) {
  if (size > rest_.size())
    throw failure("it sent a message that is cut short");
  const std::span<const char> taken = rest_.first(size);
  rest_ = rest_.subspan(size);
  return taken;
}

void wire_reader::finish() const {
  if (!rest_.empty())
    throw failure("it sent a message with {} bytes too many", rest_.size());
}

void wire_reader::read(std::string& text) {
  const std::span<const char> bytes = take(read<std::uint32_t>());
  text.assign(bytes.begin(), bytes.end());
}

}  // namespace troupe::internal
