#pragma once

#include <cstddef>
#include <functional>
#include <memory>
#include <optional>

#include "library/serving/access.hpp"
#include "library/serving/byte_budget.hpp"
#include "library/serving/scoring_pool.hpp"

namespace troupe::internal {

struct serving_limits {
  /// Of each of the two pools.
  std::size_t threads = 1;
  std::size_t most_waiting = 1024;
  std::size_t most_body_bytes = 16 << 20;
};

/// What all the requests of a server share. It belongs to the thread that speaks HTTP.
struct request_context {
  /// `on_answered` is as the pools take it.
  request_context(const serving_limits& given, access_rules rules, serving_metrics& figures,
                  const std::function<void()>& on_answered);

  const serving_limits limits;
  const access_rules access;
  serving_metrics& metrics;
  /// Small bodies need none: their connections are bounded.
  byte_budget budget;
  /// Large requests have threads of their own, so that small ones never wait behind them.
  scoring_pool small;
  scoring_pool large;

  std::size_t clients = 0;
  bool is_draining = false;
  /// Those that are still being sent, and those that are whole but whose reply has not gone yet.
  std::size_t partial_requests = 0;
  std::size_t whole_requests = 0;
  http_clock::time_point last_input;
};

/// One request's way through a model's server: its checks, its body, a pool, and its reply.
class served_request final : public http_request, public exchange {
 public:
  /// Serves as an `http_handler`.
  static std::unique_ptr<http_request> open(request_context& context, http_client& client);

  served_request(request_context& context, http_client& client);
  ~served_request() override;

  void on_body(std::string_view piece) override;
  void on_end() override;

  /// Its pool has given it back.
  void on_answered() { client_.resume(); }

 private:
  std::optional<http_refusal> refusal_by_headers();
  http_refusal too_large() const;
  void answer_own_page();
  void join_queue();
  void refuse(const http_refusal& refusal);
  void respond(const char* content_type);

  request_context& context_;
  http_client& client_;
  const http_clock::time_point began_ = http_clock::now();
  const std::size_t most_bytes_;
  /// 0 if the client does not say.
  std::size_t announced_bytes_ = 0;
  byte_budget::share memory_;
  bool is_whole_ = false;
};

}  // namespace troupe::internal
