// The decoder of all that crosses a link. It stays below `frame_stream`, which would act on an
// offer of memory by opening the descriptor of whatever process the input names.

#include "actors/runtime/links/frame_stream.hpp"
#include "messages/wire.hpp"
#include "tests/fuzz/targets.hpp"

namespace troupe::internal::fuzz {
namespace {

std::string encode(const frame::any& content) {
  std::vector<char> bytes;
  wire_writer(bytes, [](wire_writer& to, const payload&) {
    to.write(std::uint64_t{0});
  }).write(content);
  return {bytes.begin(), bytes.end()};
}

void run_wire(std::string_view input) {
  // A payload's bytes follow its frame, which holds only their count.
  wire_reader reader(input, [](wire_reader& from) {
    from.read<std::uint64_t>();
    return payload{};
  });
  const auto content = reader.read<frame::any>();
  reader.finish();
  expect(encode(content).size() == input.size(), "a frame is written as long as it was read");
}

template <class... Messages>
std::vector<std::string> one_of_each(const std::variant<Messages...>& /*kinds*/) {
  return {encode(frame::greeting{{{"key", "value"}}, "folder"}), encode(frame::refusal{"cause"}),
          encode(frame::memory_offer{}), encode(envelope{.body = Messages{}})...};
}

}  // namespace

target wire_target() {
  return {"wire", run_wire, [] { return one_of_each(message::any{}); }};
}

}  // namespace troupe::internal::fuzz
