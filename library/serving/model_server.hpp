#pragma once

#include <atomic>
#include <filesystem>
#include <memory>
#include <string>
#include <vector>

#include "library/serving/served_request.hpp"

namespace troupe::internal {

struct server_options {
  address listen;
  std::vector<std::string> allowed_hosts;
  /// Each may be empty.
  std::filesystem::path token_file;
  std::filesystem::path certificate_file;
  std::filesystem::path key_file;
  /// Whether it may listen beyond loopback without a token and TLS.
  bool is_insecure = false;
  serving_limits limits;
};

/// Answers HTTP requests with a model. One thread speaks to all clients and waits for none, and
/// pools of others parse, score and write the replies.
class model_server {
 public:
  /// Checks the options, takes the port, and raises the process's limit of open files.
  model_server(const server_options& options, serving_metrics& metrics);
  model_server(const model_server&) = delete;
  model_server& operator=(const model_server&) = delete;
  ~model_server();

  /// Such as `http://127.0.0.1:8080`.
  const std::string& url() const { return url_; }

  /// For any thread. Requests get this model from now on. A first one must precede `run`.
  void serve(const std::shared_ptr<const served_model>& model);

  /// Serves on the calling thread until `stop`. Then it closes the port, and finishes the requests
  /// that have begun, for a limited time.
  void run();

  /// For any thread.
  void stop();

 private:
  model_server(const server_options& options, serving_metrics& metrics, listener socket);

  void serve_ready();
  void drain();
  bool is_drained(http_clock::time_point now) const;

  const std::string url_;
  std::atomic<bool> is_told_to_stop_ = false;
  request_context context_;
  /// Stopping it destroys its requests, so it follows what those use.
  http_daemon daemon_;
};

}  // namespace troupe::internal
