#include "messages/wire.hpp"

namespace troupe::internal {

void wire_writer::flush() {
  if (staged_size_ > 0)
    out_.insert(out_.end(), staged_.data(), staged_.data() + std::exchange(staged_size_, 0));
}

void wire_writer::append(const void* bytes, std::size_t size) {
  flush();
  const auto* const first = static_cast<const char*>(bytes);
  out_.insert(out_.end(), first, first + size);
}

void wire_writer::put(const std::string& text) {
  put(static_cast<std::uint32_t>(text.size()));
  append(text.data(), text.size());
}

void wire_reader::refuse_as_cut_short() {
  throw failure("it sent a message that is cut short");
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
