#include "library/serving/requests/inference_protocol.hpp"

#include <algorithm>
#include <numeric>
#include <utility>

#include "learning/base/json_string.hpp"
#include "library/serving/requests/json_body.hpp"

namespace troupe::internal {
namespace {

std::string_view datatype_of(const result_column& column) {
  return column.classes.empty() ? "FP32" : "BYTES";
}

std::string tensor_metadata(std::string_view name, std::string_view datatype, shape row_shape) {
  row_shape.insert(row_shape.begin(), -1);
  return fmt::format(R"({{"name":{},"datatype":"{}","shape":[{}]}})", json_string(name), datatype,
                     fmt::join(row_shape, ","));
}

}  // namespace

inference_protocol::inference_protocol(const std::string& model_name, predictor& rows)
    : quoted_model_name_(json_string(model_name)),
      predictor_(rows),
      input_places_(rows.column_names()) {
  for (const model_input& input : rows.inputs())
    input_keys_.push_back(json_string(input.name) + ':');
}

std::string inference_protocol::model_metadata() const {
  std::vector<std::string> inputs;
  for (const model_input& input : predictor_.inputs())
    inputs.push_back(tensor_metadata(input.name, input.datatype, input.row_shape));
  std::vector<std::string> outputs;
  for (const result_column& column : predictor_.columns())
    outputs.push_back(tensor_metadata(column.name, datatype_of(column), {}));
  return fmt::format(R"({{"name":{},"versions":["{}"],"platform":"troupe_safetensors",)"
                     R"("inputs":[{}],"outputs":[{}]}})",
                     quoted_model_name_, served_version, fmt::join(inputs, ","),
                     fmt::join(outputs, ","));
}

inference_wishes inference_protocol::read(on_demand::parser& parser, std::string& body,
                                          open_request& request) {
  inference_wishes wishes;
  std::vector<std::optional<tensor_input>> tensors(input_keys_.size());
  const auto read_input = [&](on_demand::value& entry) {
    tensor_input tensor(entry);
    const auto place = input_places_.find(tensor.name());
    if (place && tensors[*place])
      throw bad_request("input \"{}\": the request has it twice; keep one", excerpt(tensor.name()));
    if (place)
      tensors[*place] = std::move(tensor);
  };
  const auto want_output = [&](on_demand::value& entry) {
    const std::size_t place = read_output(entry);
    if (std::ranges::count(wishes.outputs, place) > 0)
      throw bad_request("the request asks for an output twice; keep one");
    wishes.outputs.push_back(place);
  };
  read_body(parser, body, [&](std::string_view key, on_demand::value& value) {
    // Generated clients write null for what is absent.
    if (token_of(value) == "null")
      return false;
    if (key == "id") {
      wishes.id = read_string(value, key);
    } else if (key == "inputs") {
      read_elements(value, key, read_input);
    } else if (key == "outputs") {
      read_elements(value, key, want_output);
    } else {
      skip_value(value, 1);
      return false;
    }
    return true;
  });
  if (wishes.outputs.empty()) {
    wishes.outputs.resize(predictor_.columns().size());
    std::iota(wishes.outputs.begin(), wishes.outputs.end(), 0);
  }
  add_rows(tensors, request);
  return wishes;
}

std::size_t inference_protocol::read_output(on_demand::value& entry) const {
  constexpr int depth_of_output = 3;
  if (token_of(entry) != "{")
    throw bad_request(R"(each of "outputs" must be an object with a "name")");
  std::string_view name;
  read_members(value_of(entry.get_object()), [&](std::string_view key, on_demand::value& value) {
    if (key == "name")
      name = read_string(value, key);
    else
      skip_value(value, depth_of_output);
    return key == "name";
  });
  const std::vector<result_column>& columns = predictor_.columns();
  const auto found = std::ranges::find(columns, name, &result_column::name);
  if (found != columns.end())
    return found - columns.begin();
  std::vector<std::string_view> names(columns.size());
  std::ranges::transform(columns, names.begin(), &result_column::name);
  throw bad_request("the model has no output \"{}\"; {}", excerpt(name),
                    suggest_name(excerpt(name), names));
}

void inference_protocol::add_rows(std::span<const std::optional<tensor_input>> tensors,
                                  open_request& request) {
  const std::vector<model_input>& inputs = predictor_.inputs();
  for (std::size_t place = 0; place < inputs.size(); ++place) {
    if (!tensors[place]) {
      throw request_refusal{
          .reason = R"(is not among the "inputs"; the model's metadata lists all that it needs)",
          .column = inputs[place].name};
    }
    if (tensors[place]->rows() != tensors[0]->rows()) {
      throw request_refusal{.reason = fmt::format("has {}, but \"{}\" has {}",
                                                  count_of(tensors[place]->rows(), "row"),
                                                  excerpt(inputs[0].name), tensors[0]->rows()),
                            .column = inputs[place].name};
    }
    tensors[place]->require_fit(inputs[place]);
  }
  predictor_.require_room(tensors[0]->rows());
  predictor_.begin(request, {});
  // As JSON objects, its rows are read by the very rules of all others.
  for (std::size_t row = 0; row < tensors[0]->rows() && !request.refusal; ++row) {
    row_.clear();
    for (std::size_t place = 0; place < inputs.size(); ++place) {
      (row_ += place == 0 ? '{' : ',') += input_keys_[place];
      tensors[place]->append_cell(row, inputs[place], row_);
    }
    predictor_.add(request, row_ += '}');
  }
}

std::string inference_protocol::reply(const open_request& request,
                                      const inference_wishes& wishes) const {
  std::string out = fmt::format(
      R"({{"model_name":{},"model_version":"{}",{}"outputs":[)", quoted_model_name_, served_version,
      wishes.id ? fmt::format(R"("id":{},)", json_string(*wishes.id)) : "");
  for (const std::size_t place : wishes.outputs) {
    const result_column& column = predictor_.columns()[place];
    out += fmt::format(R"({{"name":{},"datatype":"{}","shape":[{}],"data":[)", column.quoted_name,
                       datatype_of(column), request.rows);
    for (std::size_t row = 0; row < request.rows; ++row)
      column.append(predictor_.results_of(request, row), out += row == 0 ? "" : ",");
    out += "]},";
  }
  out.back() = ']';
  return out += '}';
}

}  // namespace troupe::internal
