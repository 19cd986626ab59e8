#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "learning/data/columns/typed_column.hpp"

namespace troupe::internal {

/// Builds a column of text, one row's cell after another.
class cell_collector {
 public:
  /// That of the open cell. None while the row has said nothing of this column.
  std::optional<cell_shape> shape;
  /// Whether the row has null or a list in place of an object that would hold this column.
  bool is_within_null = false;

  /// How many values the open cell has.
  std::size_t size() const { return nulls_.size() - first_value(); }

  void add(std::optional<std::string_view> text) {
    bytes_.append(text.value_or(std::string_view()));
    text_ends_.push_back(bytes_.size());
    nulls_.push_back(text ? 0 : 1);
  }

  void pad_to(std::size_t values) {
    while (size() < values)
      add(std::nullopt);
  }

  void drop_values() {
    nulls_.resize(first_value());
    text_ends_.resize(nulls_.size());
    bytes_.resize(text_ends_.empty() ? 0 : text_ends_.back());
  }

  void drop_cell() {
    drop_values();
    shape.reset();
    is_within_null = false;
  }

  /// Fills the open cell, which is empty, from a collector that has closed none.
  void copy_cell(const cell_collector& from) {
    shape = from.shape;
    for (const std::size_t end : from.text_ends_)
      text_ends_.push_back(bytes_.size() + end);
    bytes_ += from.bytes_;
    nulls_.insert(nulls_.end(), from.nulls_.begin(), from.nulls_.end());
  }

  void close_cell() {
    if (!shape || shape == cell_shape::nested)
      drop_values();
    if (!shape)
      add(std::nullopt);
    shapes_.push_back(shape.value_or(cell_shape::value));
    ends_.push_back(static_cast<std::uint32_t>(nulls_.size()));
    is_flat_ = is_flat_ && shapes_.back() == cell_shape::value;
    shape.reset();
    is_within_null = false;
  }

  /// Moves the closed cells to `out`, which is empty. Their texts last until the next `take`.
  void take(typed_column& out) {
    taken_bytes_.swap(bytes_);
    out.type = value_type::text;
    for (std::size_t first = 0; const std::size_t end : text_ends_) {
      out.texts.emplace_back(taken_bytes_.data() + first, end - first);
      first = end;
    }
    // Features have a quicker way with a column that has none.
    if (std::ranges::count(nulls_, 1) > 0)
      out.nulls.swap(nulls_);
    nulls_.clear();
    if (!is_flat_) {
      out.shapes.swap(shapes_);
      out.ends.swap(ends_);
    }
    bytes_.clear();
    text_ends_.clear();
    shapes_.clear();
    ends_.clear();
    is_flat_ = true;
  }

 private:
  std::size_t first_value() const { return ends_.empty() ? 0 : ends_.back(); }

  std::string bytes_;
  std::string taken_bytes_;
  std::vector<std::size_t> text_ends_;
  std::vector<std::uint8_t> nulls_;
  std::vector<cell_shape> shapes_;
  std::vector<std::uint32_t> ends_;
  bool is_flat_ = true;
};

}  // namespace troupe::internal
