// The bodies of requests to `troupe serve`.

#include <array>
#include <nlohmann/json.hpp>

#include "learning/data/dataset.hpp"
#include "library/serving/requests/responder.hpp"
#include "tests/fuzz/targets.hpp"
#include "tests/support/model_files.hpp"

namespace troupe::internal::fuzz {
namespace {

serving_options options_of_small_model() {
  const auto rows = scratch_file("served.csv", "y,x,a.b,tags\n1,2,c,d e\n");
  const job_data data = open_data(section::parse(R"({"train": "served.csv", "label": "y",
      "numeric": ["x"], "categorical": ["a.b"],
      "features": [{"name": "tags", "type": "ids", "separator": " "}]})",
                                                 "data", rows.parent_path()),
                                  {.labels = label_kind::number});
  test_model made(R"({"name": "wide", "type": "sparse_linear", "inputs": "categorical", "units": 1,
                      "bias": false},
                     {"type": "add", "inputs": ["wide", "numeric"]})",
                  "mse", data.preprocessing->to_json());
  made.set_table("wide", 1, {});
  return {.model = made.write(rows.parent_path() / "served.safetensors")};
}

void run_request(std::string_view input) {
  static const served_model model(options_of_small_model());
  static responder answers(model);
  exchange rows{"POST", "/predict", std::string(input)};
  exchange tensors{"POST", "/v2/models/model/infer", std::string(input)};
  exchange good{"POST", "/predict", R"({"rows": [{"x": 3, "a.b": 1, "tags": []}]})"};
  answers.answer(std::array{&rows, &tensors, &good});
  for (const exchange* const each : {&rows, &tensors})
    expect(each->status < 500 && nlohmann::json::accept(each->reply),
           "a body gets JSON, and no 500");
  expect(good.reply == R"({"predictions":[{"prediction":3}]})", "it spoils no other request");
  if (rows.status != 200 && tensors.status != 200)
    throw bad_input("{} {}", rows.reply, tensors.reply);
}

std::vector<std::string> request_seeds() {
  return {R"({"context": {"a": {"b": "\u00e9"}}, "candidates": [{"x": -1.5e3, "tags": ["d", 7]},
              {"X": null, "tags": "d e", "other": [{"f": true}]}]})",
          R"({"id": "1", "parameters": {"p": 1}, "outputs": [{"name": "prediction"}], "inputs": [
              {"name": "x", "datatype": "FP32", "shape": [2], "data": [0.1, null]},
              {"name": "a.b", "datatype": "INT8", "shape": [2, 1], "data": [1, -1]},
              {"name": "tags", "datatype": "BYTES", "shape": [2, 2], "data": [["d", ""], ["e", "f"]]}]})"};
}

}  // namespace

target request_target() {
  return {"request", run_request, request_seeds};
}

}  // namespace troupe::internal::fuzz
