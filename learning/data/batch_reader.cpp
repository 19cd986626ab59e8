#include "learning/data/batch_reader.hpp"

#include <algorithm>
#include <utility>

namespace troupe::internal {

std::uint64_t batches_per_epoch(std::uint64_t rows, std::uint32_t batch_size) {
  return (rows + batch_size - 1) / batch_size;
}

data_position position_of_batch(std::uint64_t number, std::uint64_t rows,
                                std::uint32_t batch_size) {
  const std::uint64_t batches = batches_per_epoch(rows, batch_size);
  return {number / batches, number % batches * batch_size};
}

batch_reader::batch_reader(std::shared_ptr<const dataset> data, batching how, std::uint32_t worker,
                           std::uint32_t workers)
    : data_(std::move(data)),
      batch_size_(how.batch_size),
      worker_(worker),
      workers_(workers),
      order_(data_->block_rows(), how.shuffle ? std::optional{how.seed} : std::nullopt,
             data_->window_rows(), {data_->most_streams(), how.batch_size}) {}

double batch_reader::read(std::uint64_t number, batch& out) {
  return read(number, even_part(rows_in(number), workers_, worker_), out);
}

std::size_t batch_reader::rows_in(std::uint64_t number) const {
  const data_position start = position_of_batch(number, order_.rows(), batch_size_);
  return std::min<std::uint64_t>(batch_size_, order_.rows() - start.row);
}

double batch_reader::read(std::uint64_t number, range part, batch& out) {
  const data_position start = position_of_batch(number, order_.rows(), batch_size_);
  // The other workers' rows matter only for their weight, and finding them shuffles their streams.
  if (data_->has_unit_weights()) {
    locations_.resize(part.count);
    order_.locate(start.epoch, start.row + part.first, locations_);
    data_->read(locations_, out);
    return static_cast<double>(rows_in(number));
  }
  locations_.resize(rows_in(number));
  order_.locate(start.epoch, start.row, locations_);
  data_->read(std::span{locations_}.subspan(part.first, part.count), out);
  return data_->weight(locations_);
}

}  // namespace troupe::internal
