#include "apps/watch/node_queries.hpp"

#include <algorithm>

#include "apps/watch/http_requests.hpp"
#include "config/error.hpp"
#include "config/names.hpp"
#include "config/shortage.hpp"
#include "config/units.hpp"

namespace troupe::internal {
namespace {

/// A healthy job answers well within it, and its other nodes are then left alone.
constexpr auto head_start = std::chrono::milliseconds(200);

/// Each takes file descriptors.
constexpr std::size_t most_asked = 256;

bool has_whole_view(const node_query& node) {
  return loose::member(node.answer, "job").is_object();
}

/// Empty if the reply is a status of the run.
std::string problem_with(const http_result& reply, const loose::value& answer,
                         const std::string& run) {
  if (reply.outcome == http_result::kind::broken)
    return "what listens there hung up, or does not speak HTTP";
  if (reply.outcome == http_result::kind::too_long)
    return "what listens there sends without end";
  if (reply.code != 200)
    return fmt::format("what listens there answers /status with HTTP status {}", reply.code);
  const auto format = loose::number(answer, "format");
  if (!format || !loose::member(answer, "diagnosis").is_array())
    return "what listens there answers with something other than a Troupe status";
  if (*format != 1)
    return fmt::format("its status has format {}, which needs a newer troupe", *format);
  if (!run.empty() && loose::text(answer, "run") != run)
    return "another run now has its port";
  return {};
}

void take_reply(node_query& node, const http_result& reply, const std::string& run,
                duration timeout) {
  if (reply.outcome == http_result::kind::pending) {
    node.outcome = node_query::result::silent;
    node.reason = fmt::format("nothing came for {}, so its process is stopped, dead or cut off",
                              format_duration(timeout));
  } else if (reply.outcome == http_result::kind::refused) {
    node.outcome = node_query::result::gone;
    node.reason = "no connection can be made";
  } else {
    loose::value answer = loose::parse(reply.body);
    node.reason = problem_with(reply, answer, run);
    node.outcome = node.reason.empty() ? node_query::result::answered : node_query::result::foreign;
    if (node.reason.empty())
      node.answer = std::move(answer);
  }
}

/// Nodes word one finding a little differently, since each has its own clock.
void add_findings(loose::value& joined, const loose::value& answer) {
  for (const loose::value& finding : loose::list(answer, "diagnosis")) {
    const auto says_the_same = [&finding](const loose::value& earlier) {
      return std::ranges::all_of(std::array{"kind", "node", "actor"}, [&](const char* key) {
        return loose::member(earlier, key) == loose::member(finding, key);
      });
    };
    if (std::none_of(joined.begin(), joined.end(), says_the_same))
      joined.push_back(finding);
  }
}

/// What a node says of itself counts for more than what another says of it.
void add_nodes(loose::value& joined, const loose::value& answer) {
  for (const loose::value& node : loose::list(answer, "nodes")) {
    const auto earlier = std::find_if(joined.begin(), joined.end(), [&](const loose::value& each) {
      return loose::text(each, "name") == loose::text(node, "name");
    });
    if (earlier == joined.end())
      joined.push_back(node);
    else if (loose::text(node, "name") == loose::text(answer, "served_by"))
      *earlier = node;
  }
}

loose::value join_partial_views(const std::vector<node_query>& nodes) {
  loose::value joined;
  for (const char* key : {"diagnosis", "nodes", "actors", "links"})
    joined[key] = loose::value::array();
  for (const node_query& node : nodes) {
    if (node.outcome != node_query::result::answered)
      continue;
    for (const char* key : {"run", "served_by"})
      joined.emplace(key, loose::member(node.answer, key));
    add_findings(joined["diagnosis"], node.answer);
    add_nodes(joined["nodes"], node.answer);
    for (const char* key : {"actors", "links"}) {
      for (const loose::value& entry : loose::list(node.answer, key))
        joined[key].push_back(entry);
    }
  }
  joined["unanswered"] = list_unanswered(nodes);
  loose::value& findings = joined["diagnosis"];
  for (const node_query& node : nodes) {
    if (!node.reason.empty())
      findings.push_back(no_answer_from(node));
  }
  // A node that waits, or has not yet noticed anything, shows an effect and not the cause.
  const auto rank_of = [](const loose::value& finding) {
    const std::string kind = loose::text(finding, "kind");
    return kind == "silent_node" || kind == "missing_node" ? 0 : kind == "no_answer" ? 1 : 2;
  };
  std::ranges::stable_sort(findings.get_ref<loose::value::array_t&>(), {}, rank_of);
  return joined;
}

job_state state_in(const loose::value& answer) {
  const std::string status = loose::text(loose::member(answer, "job"), "status");
  return status == "finished"   ? job_state::finished
         : status == "stopped"  ? job_state::stopped
         : status == "failed"   ? job_state::failed
         : status == "starting" ? job_state::starting
                                : job_state::running;
}

}  // namespace

status_url parse_status_url(const std::string& url) {
  constexpr std::string_view scheme = "http://";
  const bool is_plain =
      std::ranges::all_of(url, [](char byte) { return byte > ' ' && byte < 0x7F; });
  if (!lower_case(url).starts_with(scheme) || !is_plain)
    throw bad_input("\"{}\" is not a node's URL; write http://HOST:PORT, as in a run's nodes.json",
                    excerpt(url));
  const std::string rest = url.substr(scheme.size(), url.find_first_of("?#") - scheme.size());
  const std::size_t slash = std::min(rest.find('/'), rest.size());
  status_url parsed{parse_address(rest.substr(0, slash), excerpt(url)), rest.substr(slash)};
  if (parsed.server.port == 0)
    parsed.server.port = 80;
  for (const std::string_view page : {"/", "/status", "/metrics", "/healthz"}) {
    if (parsed.path.ends_with(page))
      parsed.path.resize(parsed.path.size() - page.size());
  }
  parsed.path += "/status";
  return parsed;
}

void ask_nodes(std::vector<node_query>& nodes, const std::string& run,
               std::chrono::milliseconds timeout, const std::string& query) {
  // A socket that cannot be made would read as a node that refuses.
  require_free_files(http_requests::files_needed(std::min(nodes.size(), most_asked)),
                     "cannot ask the nodes");
  const auto start = std::chrono::steady_clock::now();
  http_requests requests;
  std::vector<node_query*> asked;
  const auto first_is_enough = [&](http_requests::time_point deadline) {
    requests.wait(1, deadline);
    take_reply(*asked.front(), requests.result(0), run, timeout);
    return has_whole_view(*asked.front());
  };
  for (node_query& node : nodes) {
    if (node.url.empty() || asked.size() == most_asked)
      continue;
    if (asked.size() == 1 && first_is_enough(start + head_start))
      return;
    const status_url where = parse_status_url(node.url);
    requests.start(where.server, where.path + query);
    asked.push_back(&node);
  }
  if (asked.empty() || first_is_enough(start + timeout))
    return;
  requests.wait(asked.size(), start + timeout);
  for (std::size_t number = 1; number < asked.size(); ++number)
    take_reply(*asked[number], requests.result(number), run, timeout);
}

std::optional<job_status> join_answers(const std::vector<node_query>& nodes) {
  // A Tracker that has been replaced may not know it yet.
  const auto whole = std::ranges::max_element(nodes, {}, [](const node_query& node) {
    return has_whole_view(node) ? loose::total(loose::member(node.answer, "job"), "generation")
                                : -1;
  });
  if (whole != nodes.end() && has_whole_view(*whole))
    return job_status(state_in(whole->answer), whole->answer);
  if (std::ranges::count(nodes, node_query::result::answered, &node_query::outcome) == 0)
    return std::nullopt;
  return job_status(job_state::running, join_partial_views(nodes));
}

loose::value no_answer_from(const node_query& node) {
  return make_finding(
      "no_answer",
      fmt::format("node {} did not answer at {}: {}", node.name, node.url, node.reason), node.name);
}

loose::value list_unanswered(const std::vector<node_query>& nodes) {
  loose::value list = loose::value::array();
  for (const node_query& node : nodes) {
    if (!node.reason.empty())
      list.push_back({{"name", node.name}, {"url", node.url}, {"reason", node.reason}});
  }
  return list;
}

}  // namespace troupe::internal
