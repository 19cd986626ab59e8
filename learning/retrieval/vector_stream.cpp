#include "learning/retrieval/vector_stream.hpp"

#include <algorithm>
#include <iterator>
#include <utility>

namespace troupe::internal {

vector_stream::vector_stream(const saved_model& saved, vector_output output, const row_input& input,
                             stream_options options)
    : embedder_(saved, std::move(output)),
      kept_count_(options.keep.size()),
      rows_{.wanted_features = saved.model->wanted_features} {
  std::ranges::copy(embedder_.output().features, std::back_inserter(options.features));
  options.knows_key = known_keys(saved);
  stream_ = input.open(*saved.preprocessing, std::move(options));
}

bool vector_stream::next(std::size_t most) {
  rows_before_ += rows_.rows;
  vectors_ = {};
  if (!stream_->next(std::min(most, embedder_.batch_rows()), rows_, kept_))
    return false;
  if (rows_.rows > 0)
    vectors_ = embedder_.embed(rows_, rows_before_ + 1);
  return true;
}

}  // namespace troupe::internal
