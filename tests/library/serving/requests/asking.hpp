#pragma once

#include <nlohmann/json.hpp>
#include <string>
#include <utility>
#include <vector>

#include "library/serving/requests/responder.hpp"
#include "tests/support/small_models.hpp"

namespace troupe::internal {

/// A served model, and one thread's responder.
struct asked_model {
  explicit asked_model(serving_options options) : model(std::move(options)) {}
  explicit asked_model(const test_model& made)
      : model({.model = made.write(scratch_folder() / "model.safetensors"), .name = "shops"}) {}

  /// As one batch.
  std::vector<exchange> ask_all(std::vector<exchange> exchanges) {
    std::vector<exchange*> batch;
    batch.reserve(exchanges.size());
    for (exchange& each : exchanges)
      batch.push_back(&each);
    answers.answer(batch);
    return exchanges;
  }

  /// The reply, which must have that status. Without a body it is a GET.
  nlohmann::json ask(const std::string& path, const std::string& body = {}, unsigned status = 200) {
    const exchange done = ask_all({{body.empty() ? "GET" : "POST", path, body}}).front();
    EXPECT_EQ(done.status, status) << body.substr(0, 300) << "\n" << done.reply.substr(0, 300);
    return nlohmann::json::parse(done.reply);
  }

  /// One result of each row.
  std::vector<float> predict(const std::string& body, const std::string& name = "prediction") {
    std::vector<float> results;
    const nlohmann::json reply = ask("/predict", body);
    for (const nlohmann::json& row : reply.at("predictions"))
      results.push_back(row.at(name));
    return results;
  }

  std::string refusal(const std::string& path, const std::string& body, unsigned status = 400) {
    return ask(path, body, status).value("error", "");
  }

  served_model model;
  responder answers{model};
};

/// A JSON list that has `element` so many times.
inline std::string repeated_json(const std::string& element, std::size_t count) {
  return fmt::format("[{}]", fmt::join(std::vector(count, element), ","));
}

}  // namespace troupe::internal
