#pragma once

#include <cstddef>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "learning/data/columns/column_names.hpp"
#include "learning/data/jsonl/on_demand.hpp"
#include "library/serving/requests/predictor.hpp"
#include "library/serving/requests/tensor_input.hpp"

namespace troupe::internal {

/// A model's one version, which a path may name.
inline constexpr std::string_view served_version = "1";

/// What a request asks of its reply.
struct inference_wishes {
  std::optional<std::string> id;
  /// Places among the predictor's columns.
  std::vector<std::size_t> outputs;
};

/// The messages of the Open Inference Protocol. Each column of the model is a tensor, and so is
/// each that `troupe predict` writes.
class inference_protocol {
 public:
  /// `rows` must outlive it.
  inference_protocol(const std::string& model_name, predictor& rows);

  std::string model_metadata() const;

  /// Gives the rows of a body to the predictor. Throws `request_refusal`.
  inference_wishes read(on_demand::parser& parser, std::string& body, open_request& request);

  /// For a request that has been scored.
  std::string reply(const open_request& request, const inference_wishes& wishes) const;

 private:
  std::size_t read_output(on_demand::value& entry) const;
  void add_rows(std::span<const std::optional<tensor_input>> tensors, open_request& request);

  std::string quoted_model_name_;
  predictor& predictor_;
  name_index input_places_;
  /// Each input's name as a key of JSON, with its colon.
  std::vector<std::string> input_keys_;
  std::string row_;
};

}  // namespace troupe::internal
