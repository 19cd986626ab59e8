#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "learning/retrieval/embedder.hpp"
#include "learning/scoring/predictions.hpp"

namespace troupe::internal {

/// Reads rows once, and gives each row's vector. They need only the columns that it depends on.
class vector_stream {
 public:
  /// `saved` must outlive it. `options.features` are read beside those of `output`.
  vector_stream(const saved_model& saved, vector_output output, const row_input& input,
                stream_options options);

  /// Moves on to the next rows, at most `most`. There may be none if the writer of a pipe pauses.
  /// Returns false at the end.
  bool next(std::size_t most = SIZE_MAX);

  /// A bad row within the budget is there with weight 0.
  const batch& rows() const { return rows_; }
  /// How many rows came before those.
  std::uint64_t rows_before() const { return rows_before_; }

  std::span<const float> vectors() const { return vectors_; }

  std::span<const float> vector_of(std::size_t row) const {
    return vectors_.subspan(row * embedder_.output().width, embedder_.output().width);
  }

  std::span<const std::string> kept_of(std::size_t row) const {
    return std::span(kept_).subspan(row * kept_count_, kept_count_);
  }

  prediction_counts counts() const { return {stream_->skipped_rows(), embedder_.unknown_keys()}; }

 private:
  embedder embedder_;
  std::size_t kept_count_;
  std::unique_ptr<row_stream> stream_;
  batch rows_;
  std::vector<std::string> kept_;
  std::span<const float> vectors_;
  std::uint64_t rows_before_ = 0;
};

}  // namespace troupe::internal
