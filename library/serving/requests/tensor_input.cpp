#include "library/serving/requests/tensor_input.hpp"

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <cstdint>

#include "library/serving/requests/json_body.hpp"
#include "library/serving/requests/result_columns.hpp"

namespace troupe::internal {

struct tensor_datatype {
  std::string_view name;
  /// Appends an element as the JSON of a row would have it. False if it is not of this type.
  bool (*append)(std::string_view token, std::string& out);
};

namespace {

/// The request, its `inputs` and one of them.
constexpr int depth_of_tensor = 3;

template <class Number>
bool parse_whole_token(std::string_view token, Number& out) {
  const auto [end, problem] = std::from_chars(token.begin(), token.end(), out);
  return problem == std::errc{} && end == token.end();
}

bool append_boolean_element(std::string_view token, std::string& out) {
  out += token;
  return token == "true" || token == "false";
}

template <class Integer>
bool append_integer_element(std::string_view token, std::string& out) {
  out += token;
  Integer number = 0;
  return parse_whole_token(token, number);
}

bool append_real_element(std::string_view token, std::string& out) {
  out += token;
  return !token.starts_with('"') && token != "true" && token != "false";
}

/// Clients write 0.1f as 0.10000000149011612, which would be another id, or in another bucket.
bool append_float_element(std::string_view token, std::string& out) {
  float number = 0;
  if (!parse_whole_token(token, number) || !std::isfinite(number))
    return append_real_element(token, out);
  append_json_number(number, out);
  return true;
}

bool append_text_element(std::string_view token, std::string& out) {
  out += token;
  return token.starts_with('"');
}

constexpr std::array<tensor_datatype, 13> tensor_datatypes{{
    {"BOOL", append_boolean_element},
    {"UINT8", append_integer_element<std::uint8_t>},
    {"UINT16", append_integer_element<std::uint16_t>},
    {"UINT32", append_integer_element<std::uint32_t>},
    {"UINT64", append_integer_element<std::uint64_t>},
    {"INT8", append_integer_element<std::int8_t>},
    {"INT16", append_integer_element<std::int16_t>},
    {"INT32", append_integer_element<std::int32_t>},
    {"INT64", append_integer_element<std::int64_t>},
    {"FP16", append_real_element},
    {"FP32", append_float_element},
    {"FP64", append_real_element},
    {"BYTES", append_text_element},
}};

const tensor_datatype& find_datatype(std::string_view name) {
  const auto* const found = std::ranges::find(tensor_datatypes, name, &tensor_datatype::name);
  if (found != tensor_datatypes.end())
    return *found;
  std::array<std::string_view, tensor_datatypes.size()> names;
  std::ranges::transform(tensor_datatypes, names.begin(), &tensor_datatype::name);
  throw bad_request("there is no datatype \"{}\"; {}", excerpt(name),
                    suggest_name(excerpt(name), names));
}

shape without_ones(shape dimensions) {
  std::erase(dimensions, 1);
  return dimensions;
}

}  // namespace

tensor_input::tensor_input(on_demand::value& entry) {
  if (token_of(entry) != "{")
    throw bad_request("each of \"inputs\" must be an object");
  read_members(value_of(entry.get_object()), [&](std::string_view key, on_demand::value& value) {
    if (key == "name") {
      name_ = read_string(value, key);
    } else if (key == "datatype") {
      datatype_ = &find_datatype(read_string(value, key));
    } else if (key == "shape") {
      read_shape(value);
    } else if (key == "data") {
      read_data(value, 0);
    } else {
      skip_value(value, depth_of_tensor);
      return false;
    }
    return true;
  });
  if (name_.empty() || datatype_ == nullptr || shape_.empty() || nesting_.empty()) {
    throw bad_request(R"(input "{}": needs a "name", a "datatype", "data", and a "shape" that )"
                      "begins with the count of rows",
                      excerpt(name_));
  }
  require_filled_shape();
}

void tensor_input::read_shape(on_demand::value& list) {
  read_elements(list, "shape", [&](on_demand::value& each) {
    std::int64_t size = 0;
    if (!parse_whole_token(token_of(each), size) || size < 0 || shape_.size() == most_json_nesting)
      throw bad_request("\"shape\" must list up to {} whole numbers from 0", most_json_nesting);
    shape_.push_back(size);
  });
}

void tensor_input::read_data(on_demand::value& list, std::size_t depth) {
  require_shallow(depth_of_tensor + 1 + static_cast<int>(depth));
  if (depth == nesting_.size()) {
    is_regular_ = is_regular_ && elements_.empty();
    nesting_.push_back(-1);
  }
  std::int64_t length = 0;
  read_elements(list, "data", [&](on_demand::value& each) {
    ++length;
    const std::string_view token = token_of(each);
    if (token == "[")
      return read_data(each, depth + 1);
    if (token == "{")
      throw bad_request("\"data\" must hold numbers, strings or booleans, and no object");
    is_regular_ = is_regular_ && depth + 1 == nesting_.size();
    elements_.push_back(skip_value(each, depth_of_tensor));
  });
  is_regular_ = is_regular_ && (nesting_[depth] < 0 || nesting_[depth] == length);
  nesting_[depth] = length;
}

void tensor_input::require_filled_shape() const {
  // As a double it is exact up to far more than a body holds, and cannot wrap round.
  double count = 1;
  for (const std::int64_t size : shape_)
    count *= static_cast<double>(size);
  if (count != static_cast<double>(elements_.size())) {
    throw bad_request("input \"{}\": has {}, which is not what the shape {} holds", excerpt(name_),
                      count_of(elements_.size(), "element"), format_shape(shape_));
  }
  if (!is_regular_ || (nesting_.size() > 1 && without_ones(nesting_) != without_ones(shape_))) {
    throw bad_request("input \"{}\": its data is neither one flat list, nor nested as the shape {}",
                      excerpt(name_), format_shape(shape_));
  }
}

void tensor_input::require_fit(const model_input& input) const {
  const shape row = without_ones({shape_.begin() + 1, shape_.end()});
  if (row.size() > 1 && row != without_ones(input.row_shape)) {
    shape wanted = input.row_shape;
    wanted.insert(wanted.begin(), -1);
    throw request_refusal{.reason = fmt::format("has the shape {}, but the model takes {}",
                                                format_shape(shape_), format_shape(wanted)),
                          .column = input.name};
  }
}

void tensor_input::append_cell(std::size_t row, const model_input& input, std::string& out) const {
  const std::size_t width = elements_.size() / rows();
  out += width == 1 ? "" : "[";
  for (std::size_t place = 0; place < width; ++place) {
    const std::string_view token = elements_[row * width + place];
    out += place == 0 ? "" : ",";
    if (token == "null") {
      out += token;
    } else if (!datatype_->append(token, out)) {
      throw request_refusal{
          .reason = fmt::format("{} is not of the datatype {}", excerpt(token), datatype_->name),
          .row = row,
          .column = input.name};
    }
  }
  out += width == 1 ? "" : "]";
}

}  // namespace troupe::internal
