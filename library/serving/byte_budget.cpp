#include "library/serving/byte_budget.hpp"

namespace troupe::internal {

void byte_budget::share::hold_in_transfer(std::size_t bytes) {
  if (!transfer_) {
    transfer_ = budget_.transfers_.insert(budget_.transfers_.end(), this);
    transfer_began_ = http_clock::now();
  }
  budget_.held_bytes_ = budget_.held_bytes_ - bytes_ + bytes;
  bytes_ = bytes;
}

void byte_budget::share::end_transfer() {
  if (transfer_)
    budget_.transfers_.erase(*transfer_);
  transfer_.reset();
}

void byte_budget::share::release() {
  end_transfer();
  budget_.held_bytes_ -= std::exchange(bytes_, 0);
}

bool byte_budget::make_room(std::size_t more) {
  constexpr auto slow_transfer = std::chrono::seconds(2);
  while (held_bytes_ + more > most_bytes_) {
    if (transfers_.empty() ||
        http_clock::now() - transfers_.front()->transfer_began_ < slow_transfer)
      return false;
    share& slowest = *transfers_.front();
    slowest.client_.drop();
    slowest.release();
  }
  return true;
}

}  // namespace troupe::internal
