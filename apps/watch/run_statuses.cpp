#include "apps/watch/run_statuses.hpp"

#include <fmt/format.h>

#include "learning/storage/run_files.hpp"

namespace troupe::internal {
namespace {

loose::value document_of_run(const std::string& tag) {
  return {{"run", tag.empty() ? loose::value() : loose::value(tag)}};
}

}  // namespace

std::string last_report_in(const std::string& lines) {
  for (std::size_t end = lines.rfind('\n'); end != std::string::npos && end > 0;) {
    const std::size_t before = lines.rfind('\n', end - 1);
    const auto line = loose::parse(lines.substr(before + 1, end - before - 1));
    if (const auto step = loose::number(line, "step"))
      return fmt::format("it last reported step {:.0f}", *step);
    end = before;
  }
  return "it has reported no step";
}

std::string machine_of(const loose::value& listing) {
  const std::string linked = loose::text(listing, "address");
  const std::string host =
      linked.empty() ? "localhost" : parse_address(linked, run_files::nodes).host;
  return is_loopback(host) ? "" : host;
}

bool is_missing_on_loopback(const node_query& node) {
  return (node.outcome == node_query::result::gone ||
          node.outcome == node_query::result::foreign) &&
         is_loopback(parse_status_url(node.url).server.host);
}

std::string served_only_on(const std::string& machine) {
  return fmt::format(
      "it serves only on loopback, and its process is not on this machine. Run troupe status on "
      "{}, or start the job with telemetry.listen set to an address that others can reach",
      machine.empty() ? "the job's machine" : machine);
}

job_status run_statuses::say(job_state state, const std::string& text) const {
  return explained_status(state, fmt::format("the job in {} {}", out.string(), text),
                          document_of_run(tag));
}

std::optional<job_status> run_statuses::ended(const loose::value& summary,
                                              const std::string& progress) const {
  const std::string status = loose::text(summary, "status");
  const double steps = loose::total(summary, "steps");
  const auto with_summary = [&](job_state state, const std::string& text) {
    loose::value document = say(state, text).document();
    document["summary"] = summary;
    return job_status(state, std::move(document));
  };
  if (status == "finished")
    return with_summary(job_state::finished, fmt::format("finished at step {:.0f}; its model is {}",
                                                         steps, (out / run_files::model).string()));
  if (status == "stopped")
    return with_summary(
        job_state::stopped,
        fmt::format("was stopped at step {:.0f}; run the same command to go on", steps));
  if (status == "failed")
    return with_summary(
        job_state::failed,
        fmt::format("failed: {}; {}. Mend that, and run the same command to go on from step {:.0f}",
                    loose::text(summary, "error"), progress, steps));
  return std::nullopt;
}

job_status run_statuses::dead(const std::string& sign, const std::string& progress,
                              std::optional<std::uint64_t> checkpoint_step) const {
  return say(job_state::dead,
             fmt::format("is dead: {}, and it left no summary, so it was killed or its machine "
                         "went down; {}. Run the same command to {}",
                         sign, progress,
                         checkpoint_step ? fmt::format("resume from the checkpoint at step {}",
                                                       *checkpoint_step)
                                         : "start it again, as it has no checkpoint"));
}

job_status run_statuses::handed_over(const std::string& holder) const {
  return say(job_state::starting,
             fmt::format("is between two Trackers: that of node {} has stopped at a checkpoint, "
                         "and any node that remains takes over",
                         holder));
}

job_status run_statuses::without_telemetry(const std::string& progress) const {
  return say(job_state::telemetry_off,
             fmt::format("is running with telemetry off, so its actors cannot be seen; {}. To see "
                         "them, stop it, and run it again with --set telemetry.enabled=true",
                         progress));
}

job_status run_statuses::unreachable(const std::vector<node_query>& nodes,
                                     const std::string& progress) const {
  loose::value document =
      say(job_state::unreachable, "is alive, but none of its nodes answers; " + progress)
          .document();
  document["unanswered"] = list_unanswered(nodes);
  for (const node_query& node : nodes) {
    if (!node.reason.empty())
      document["diagnosis"].push_back(no_answer_from(node));
  }
  return {job_state::unreachable, std::move(document)};
}

}  // namespace troupe::internal
