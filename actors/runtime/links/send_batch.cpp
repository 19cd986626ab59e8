#include "actors/runtime/links/send_batch.hpp"

namespace troupe::internal {
namespace {

/// Up to this size, a copy costs less than a piece of its own.
constexpr std::size_t largest_inlined_payload = 1024;

}  // namespace

void send_batch::append(payload data) {
  if (data.size() <= largest_inlined_payload) {
    encoded_.insert(encoded_.end(), data.view<char>().begin(), data.view<char>().end());
    return;
  }
  referred_bytes_ += data.size();
  referred_.push_back({encoded_.size(), std::move(data)});
}

void send_batch::seal() {
  std::size_t position = 0;
  const auto add_encoded_until = [&](std::size_t end) {
    if (end > position)
      pieces_.emplace_back(&encoded_[position], end - position);
    position = end;
  };
  for (referred_payload& each : referred_) {
    add_encoded_until(each.position);
    each.piece = pieces_.size();
    pieces_.push_back(each.data.view<char>());
  }
  add_encoded_until(encoded_.size());
}

void send_batch::consume(std::size_t count) {
  while (pieces_sent_ < pieces_.size() && count >= pieces_[pieces_sent_].size())
    count -= pieces_[pieces_sent_++].size();
  if (pieces_sent_ < pieces_.size()) {
    pieces_[pieces_sent_] = pieces_[pieces_sent_].subspan(count);
    for (referred_payload& each : referred_) {
      if (each.piece < pieces_sent_)
        each.data = {};
    }
    return;
  }
  encoded_.clear();
  referred_.clear();
  referred_bytes_ = 0;
  pieces_.clear();
  pieces_sent_ = 0;
}

}  // namespace troupe::internal
