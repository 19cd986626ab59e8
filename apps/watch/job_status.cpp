#include "apps/watch/job_status.hpp"

#include <array>
#include <nlohmann/json.hpp>

namespace troupe::internal {
namespace {

constexpr std::array<std::string_view, 8> job_state_names{
    "starting", "running", "telemetry_off", "unreachable", "finished", "stopped", "failed", "dead"};

std::string_view name_of_state(job_state state) {
  return job_state_names.at(static_cast<std::size_t>(state));
}

}  // namespace

job_status::job_status(job_state state, nlohmann::json document) : state_(state) {
  document.emplace("format", 1);
  for (const char* key : {"run", "served_by", "job", "summary"})
    document.emplace(key, nullptr);
  for (const char* key : {"diagnosis", "nodes", "actors", "links", "unanswered"})
    document.emplace(key, nlohmann::json::array());
  document["state"] = name_of_state(state);
  document_ = std::make_shared<nlohmann::json>(std::move(document));
}

int job_status::exit_status() const {
  const bool is_bad =
      state_ == job_state::failed || state_ == job_state::dead || state_ == job_state::unreachable;
  return is_bad ? 1 : 0;
}

std::string job_status::to_json() const {
  return document_->dump(2, ' ', true, nlohmann::json::error_handler_t::replace);
}

nlohmann::json make_finding(std::string_view kind, const std::string& text,
                            const std::string& node) {
  return {{"kind", kind},
          {"text", text},
          {"node", node.empty() ? nlohmann::json() : nlohmann::json(node)},
          {"actor", nullptr},
          {"step", nullptr}};
}

job_status explained_status(job_state state, const std::string& text, nlohmann::json document) {
  document["diagnosis"] = nlohmann::json::array({make_finding(name_of_state(state), text)});
  return {state, std::move(document)};
}

}  // namespace troupe::internal
