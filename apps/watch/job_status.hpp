#pragma once

#include <memory>
#include <nlohmann/json_fwd.hpp>
#include <string>
#include <string_view>

namespace troupe::internal {

enum class job_state {
  starting,
  running,
  telemetry_off,
  unreachable,
  finished,
  stopped,
  failed,
  dead,
};

/// What is known of a job at one moment, as `troupe status` shows it.
class job_status {
 public:
  /// `document` has the shape of `/status`, or of any part of it. The rest is filled in.
  job_status(job_state state, nlohmann::json document);

  job_state state() const { return state_; }
  const nlohmann::json& document() const { return *document_; }

  bool is_over() const { return state_ >= job_state::finished; }

  /// 1 if the job failed, died or cannot be reached.
  int exit_status() const;

  /// In ASCII, and so safe for a terminal.
  std::string to_json() const;

 private:
  job_state state_;
  std::shared_ptr<const nlohmann::json> document_;
};

/// An entry of a diagnosis. `node` may be empty.
nlohmann::json make_finding(std::string_view kind, const std::string& text,
                            const std::string& node = {});

/// A status whose diagnosis is the one sentence `text`.
job_status explained_status(job_state state, const std::string& text, nlohmann::json document);

}  // namespace troupe::internal
