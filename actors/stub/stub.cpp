#include "actors/stub/stub.hpp"

namespace troupe::internal {

stub::stub(training_setup setup)
    : logic_of(setup.generation, setup.patience()), setup_(std::move(setup)) {}

void stub::on(actor_address from, message::fetch request) {
  shelf& place = shelves_[{from.index, request.bucket}];
  place.wanted_version = request.version;
  if (place.newest)
    hand_over(from.index, place);
  else
    get_first_values(from.index, request.bucket);
}

void stub::provide(std::uint32_t worker, message::bucket_values values) {
  shelf& place = shelves_[{worker, values.bucket}];
  place.newest = std::move(values);
  hand_over(worker, place);
}

void stub::hand_over(std::uint32_t worker, shelf& place) {
  if (place.wanted_version != place.newest->version)
    return;
  place.wanted_version.reset();
  post(worker_at{worker}, *place.newest);
}

}  // namespace troupe::internal
