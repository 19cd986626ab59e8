#pragma once

// Asks a job's nodes for their status, and joins what they say.

#include <chrono>
#include <optional>
#include <string>
#include <vector>

#include "apps/watch/job_status.hpp"
#include "apps/watch/loose_json.hpp"
#include "config/address.hpp"

namespace troupe::internal {

struct status_url {
  address server;
  /// Ends in `/status`.
  std::string path;
};

/// Takes a node's base URL, or that of one of its pages. Throws `bad_input`.
status_url parse_status_url(const std::string& url);

struct node_query {
  enum class result {
    answered,
    silent,     ///< Its time ran out.
    gone,       ///< Nothing listens there.
    foreign,    ///< What listens there is no Troupe, or belongs to another run.
    not_asked,  ///< It has no URL, or the first node's answer was enough.
  };

  std::string name;
  std::string url;
  result outcome = result::not_asked;
  /// Why it gave no answer, as the end of a sentence.
  std::string reason;
  loose::value answer;
};

/// Asks the first node, and unless that soon gives the whole view, the others beside it. Answers of
/// another run than `run` do not count, unless that is empty.
void ask_nodes(std::vector<node_query>& nodes, const std::string& run,
               std::chrono::milliseconds timeout, const std::string& query = {});

/// The whole view if a node gave it, or else what each says of itself. None if nobody answered.
std::optional<job_status> join_answers(const std::vector<node_query>& nodes);

/// An entry of a diagnosis.
loose::value no_answer_from(const node_query& node);

/// Those that failed to answer, each with `name`, `url` and `reason`.
loose::value list_unanswered(const std::vector<node_query>& nodes);

}  // namespace troupe::internal
