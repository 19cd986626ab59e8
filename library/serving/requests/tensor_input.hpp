#pragma once

#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

#include "learning/data/jsonl/on_demand.hpp"
#include "library/serving/requests/input_converter.hpp"

namespace troupe::internal {

struct tensor_datatype;

/// One of the `inputs` of a request in the Open Inference Protocol: a column, whose first dimension
/// counts the rows. It refers to the body, and lasts until the parser is used again. Each function
/// may throw `request_refusal`.
class tensor_input {
 public:
  /// As in json_body.hpp.
  explicit tensor_input(on_demand::value& entry);

  std::string_view name() const { return name_; }
  std::size_t rows() const { return shape_.front(); }

  /// Refuses rows of several dimensions other than the input's own, which would be misread.
  void require_fit(const model_input& input) const;

  /// Appends a row's cell as JSON: its one value, or else a list. Errors name `input`.
  void append_cell(std::size_t row, const model_input& input, std::string& out) const;

 private:
  void read_shape(on_demand::value& list);
  void read_data(on_demand::value& list, std::size_t depth);
  void require_filled_shape() const;

  std::string_view name_;
  const tensor_datatype* datatype_ = nullptr;
  shape shape_;
  /// As they are written, in row-major order.
  std::vector<std::string_view> elements_;
  /// The lengths of the lists at each depth of `data`, or -1 until one has ended.
  shape nesting_;
  /// Whether all lists of a depth are as long, and hold only lists or only elements.
  bool is_regular_ = true;
};

}  // namespace troupe::internal
