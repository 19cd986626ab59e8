#include "library/job/client_wire.hpp"

#include "actors/runtime/links/link_manager.hpp"
#include "messages/wire.hpp"

namespace troupe::internal {
namespace {

constexpr std::size_t largest_piece = std::size_t{256} * 1024;

template <class Message>
std::vector<char> encode_whole(const Message& next) {
  std::vector<char> bytes;
  wire_writer(bytes).write(next);
  return bytes;
}

template <class Message>
Message decode_whole(const std::string& bytes) {
  wire_reader reader(bytes);
  auto next = reader.read<Message>();
  reader.finish();
  return next;
}

void send_in_pieces(link_driver& links, node_index to, std::string_view bytes) {
  while (!bytes.empty()) {
    frame::piece next{std::string(bytes.substr(0, largest_piece)), bytes.size() <= largest_piece};
    bytes.remove_prefix(next.bytes.size());
    links.submit([to, next = std::move(next)](link_manager& manager) mutable {
      manager.send_piece(to, std::move(next));
    });
  }
}

}  // namespace

void send_to_node(link_driver& links, node_index to, const message::from_client& next) {
  const std::vector<char> bytes = encode_whole(next);
  send_in_pieces(links, to, {bytes.data(), bytes.size()});
}

void send_to_client(link_driver& links, node_index to, const message::to_client& next) {
  const std::vector<char> bytes = encode_whole(next);
  send_in_pieces(links, to, {bytes.data(), bytes.size()});
}

message::from_client read_from_client(const std::string& bytes) {
  return decode_whole<message::from_client>(bytes);
}

message::to_client read_from_node(const std::string& bytes) {
  return decode_whole<message::to_client>(bytes);
}

}  // namespace troupe::internal
