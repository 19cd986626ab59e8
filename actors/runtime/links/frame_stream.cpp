#include "actors/runtime/links/frame_stream.hpp"

#include <algorithm>
#include <cstring>

#include "messages/wire.hpp"

namespace troupe::internal {
namespace {

/// Followed by the protocol version. This much never changes, so that any two versions can say
/// that they differ.
constexpr std::string_view preamble_magic = "Troupe\r\n";
static_assert(preamble_magic.front() == preamble_start);

constexpr std::size_t largest_untrusted_frame = std::size_t{1} << 20U;
constexpr std::size_t largest_frame = std::size_t{64} << 20U;
constexpr std::uint64_t largest_payload = std::uint64_t{1} << 40U;

/// Copying this much is cheaper than touching another process's cache lines.
constexpr std::size_t smallest_shared_payload = 256;

/// With their frames, they are as many pieces as one write to a socket takes.
constexpr std::size_t most_payloads_in_batch = 31;

/// Where a payload lies in the sender's shared region.
struct shared_offsets {
  std::uint64_t header = 0;
  std::uint64_t bytes = 0;
};

}  // namespace

version_mismatch::version_mismatch(std::uint32_t theirs)
    : error(failure("it speaks protocol version {}, and this node version {}; run the same version "
                    "of Troupe on every node",
                    theirs, protocol_version)) {}

void frame_stream::use_pool(std::shared_ptr<buffer_pool> pool) {
  pool_ = std::move(pool);
  ring_is_due_ = false;
  if (const memory_region* region = pool_->shared_region())
    queue(frame::memory_offer{region->handle()});
}

send_batch& frame_stream::output(std::size_t limit) {
  if (!batch_.unsent().empty() || outgoing_.empty())
    return batch_;
  if (!std::exchange(preamble_sent_, true)) {
    batch_.encoded().assign(preamble_magic.begin(), preamble_magic.end());
    wire_writer(batch_.encoded()).write(protocol_version);
  }
  do {
    encode(outgoing_.front());
    outgoing_.pop_front();
  } while (!outgoing_.empty() && batch_.size() < limit &&
           batch_.payload_count() < most_payloads_in_batch);
  batch_.seal();
  return batch_;
}

std::optional<payload> frame_stream::move_to_ring(std::size_t size) {
  ring_is_due_ = false;
  payload memory = pool_->allocate<char>(size);
  if (memory.region() != pool_->shared_region())
    return std::nullopt;
  // A ring is no tensor, and is not counted as one.
  const link_traffic before = sent_;
  encode(frame::ring{memory});
  batch_.seal();
  sent_ = {before.by_socket, before.by_memory, true};
  return memory;
}

void frame_stream::list(figure_list& figures) const {
  add_figure(figures, measure::link_sent_bytes, sent_.by_socket, "socket");
  add_figure(figures, measure::link_sent_bytes, sent_.by_memory, "shared_memory");
  add_figure(figures, measure::link_received_bytes, received_.by_socket, "socket");
  add_figure(figures, measure::link_received_bytes, received_.by_memory, "shared_memory");
  add_figure(figures, measure::queued_frames, outgoing_.size());
}

void frame_stream::encode(const frame::any& next) {
  std::vector<char>& out = batch_.encoded();
  wire_writer writer(out,
                     [this](wire_writer& to, const payload& data) { write_payload(to, data); });
  const std::size_t start = out.size();
  std::uint32_t size = 0;
  writer.write(size, next);
  size = static_cast<std::uint32_t>(out.size() - start - sizeof size);
  std::memcpy(&out[start], &size, sizeof size);
  for (payload& data : following_)
    batch_.append(std::move(data));
  following_.clear();
}

bool frame_stream::shares_memory() const {
  return pool_ && pool_->shared_region() != nullptr &&
         pool_->shared_region()->handle().token == mapped_by_peer_;
}

void frame_stream::write_payload(wire_writer& writer, const payload& given) {
  const bool worth_sharing = given.size() >= smallest_shared_payload && shares_memory();
  // One copy of borrowed memory saves the two that a socket or ring would make.
  payload data = worth_sharing && given.region() == nullptr
                     ? pool_->copy_to_send(given.view<std::byte>())
                     : given;
  const memory_region* const ours = data.region();
  const bool shared = worth_sharing && ours == pool_->shared_region();
  writer.write(std::uint64_t{data.size()}, shared);
  sent_.count(data.size(), shared);
  if (shared) {
    const auto offset_of = [&](const void* pointer) {
      return static_cast<std::uint64_t>(static_cast<const std::byte*>(pointer) -
                                        ours->bytes().data());
    };
    // The receiver's reference is counted now, so the buffer stays while the handle travels.
    data.header()->references.fetch_add(1, std::memory_order_release);
    writer.write(shared_offsets{offset_of(data.header()), offset_of(data.view<char>().data())});
  } else if (!data.empty()) {
    following_.push_back(std::move(data));
  }
}

std::optional<payload> frame_stream::read(std::span<const char> bytes,
                                          const std::function<void(frame::any&&)>& deliver) {
  while (!bytes.empty()) {
    switch (expecting_) {
      case expecting::preamble:
        if (const auto whole = gather(bytes, preamble_magic.size() + sizeof protocol_version))
          check_preamble(*whole);
        break;
      case expecting::length:
        if (const auto whole = gather(bytes, sizeof(std::uint32_t)))
          begin_frame(*whole);
        break;
      case expecting::frame:
        if (const auto whole = gather(bytes, frame_size_))
          decode(*whole);
        break;
      case expecting::payloads:
        fill_payload(bytes);
        break;
    }
    if (expecting_ == expecting::payloads && unfilled_.empty()) {
      if (std::optional<payload> ring = finish_frame(deliver))
        return ring;
    }
  }
  return std::nullopt;
}

std::optional<std::span<const char>> frame_stream::gather(std::span<const char>& bytes,
                                                          std::size_t size) {
  if (gathered_.empty() && bytes.size() >= size)
    return std::exchange(bytes, bytes.subspan(size)).first(size);
  const std::size_t count = std::min(bytes.size(), size - gathered_.size());
  gathered_.insert(gathered_.end(), bytes.data(), bytes.data() + count);
  bytes = bytes.subspan(count);
  return gathered_.size() == size ? std::optional<std::span<const char>>(gathered_) : std::nullopt;
}

void frame_stream::check_preamble(std::span<const char> bytes) {
  if (!std::equal(preamble_magic.begin(), preamble_magic.end(), bytes.begin()))
    throw failure("it is not a Troupe node");
  const auto version = wire_reader(bytes.subspan(preamble_magic.size())).read<std::uint32_t>();
  if (version != protocol_version)
    throw version_mismatch(version);
  gathered_.clear();
  expecting_ = expecting::length;
}

void frame_stream::begin_frame(std::span<const char> length) {
  frame_size_ = wire_reader(length).read<std::uint32_t>();
  if (frame_size_ == 0 || frame_size_ > (pool_ ? largest_frame : largest_untrusted_frame))
    throw failure("it sent a frame of {} bytes", frame_size_);
  gathered_.clear();
  expecting_ = expecting::frame;
}

void frame_stream::decode(std::span<const char> bytes) {
  wire_reader reader(bytes, [this](wire_reader& from) { return read_payload(from); });
  reader.read_into(incoming_);
  reader.finish();
  if (auto* const mail = std::get_if<envelope>(&incoming_);
      mail != nullptr && place_ && unfilled_.size() == 1) {
    if (const std::span<char> destination = place_(*mail); !destination.empty())
      unfilled_.front() = destination;
  }
  gathered_.clear();
  expecting_ = expecting::payloads;
}

payload frame_stream::read_payload(wire_reader& reader) {
  const auto size = reader.read<std::uint64_t>();
  if (!pool_ || size > largest_payload)
    throw failure("it sent a payload of {} bytes out of turn", size);
  const bool shared = reader.read<bool>();
  received_.count(size, shared);
  if (!shared) {
    payload data = pool_->allocate<char>(size);
    if (size > 0)
      unfilled_.push_back(data.writable<char>());
    return data;
  }
  const auto offsets = reader.read<shared_offsets>();
  const std::span<std::byte> region = peer_region_ ? peer_region_->bytes() : std::span<std::byte>{};
  if (offsets.bytes > region.size() || size > region.size() - offsets.bytes ||
      offsets.header % alignof(buffer_header) != 0 || offsets.header >= offsets.bytes ||
      offsets.bytes - offsets.header < sizeof(buffer_header))
    throw failure("it sent a handle to memory that it does not share");
  auto* const header = reinterpret_cast<buffer_header*>(&region[offsets.header]);
  header->references.load(std::memory_order_acquire);
  return {peer_region_, header, region.subspan(offsets.bytes, size)};
}

void frame_stream::fill_payload(std::span<const char>& bytes) {
  std::span<char>& room = unfilled_.front();
  const std::size_t count = std::min(bytes.size(), room.size());
  if (room.data() != bytes.data())
    std::memcpy(room.data(), bytes.data(), count);
  bytes = bytes.subspan(count);
  room = room.subspan(count);
  if (room.empty())
    unfilled_.pop_front();
}

std::optional<payload> frame_stream::finish_frame(
    const std::function<void(frame::any&&)>& deliver) {
  expecting_ = expecting::length;
  if (const auto* offer = std::get_if<frame::memory_offer>(&incoming_); offer != nullptr && pool_) {
    peer_region_ = memory_region::open(offer->region);
    if (peer_region_)
      queue(frame::memory_mapped{offer->region.token});
  } else if (const auto* mapped = std::get_if<frame::memory_mapped>(&incoming_);
             mapped != nullptr && pool_) {
    mapped_by_peer_ = mapped->token;
    ring_is_due_ = shares_memory();
  } else if (auto* const ring = std::get_if<frame::ring>(&incoming_)) {
    if (!peer_region_ || ring->memory.region() != peer_region_.get())
      throw failure("it sent a ring in memory that it does not share");
    received_.by_memory -= ring->memory.size();
    received_.in_ring = true;
    return std::move(ring->memory);
  } else {
    deliver(std::move(incoming_));
    // A message that nobody took must not hold on to its payloads.
    incoming_.emplace<frame::heartbeat>();
  }
  return std::nullopt;
}

}  // namespace troupe::internal
