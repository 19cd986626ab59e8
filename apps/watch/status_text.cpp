#include "apps/watch/status_text.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <functional>

#include "apps/watch/loose_json.hpp"
#include "apps/watch/terminal.hpp"
#include "apps/watch/text_layout.hpp"
#include "config/units.hpp"
#include "learning/net/metrics/metric_type.hpp"

namespace troupe::internal {
namespace {

using loose::list;
using loose::member;
using loose::total;
using loose::value;
using text_list = std::vector<std::string>;

constexpr bool numeric = true;

std::string whole(std::optional<double> number) {
  return number ? fmt::format("{:.0f}", *number) : "-";
}

/// In at most five cells.
std::string rounded(double count) {
  if (count < 99'999.5)
    return whole(count);
  std::size_t unit = 0;
  constexpr std::string_view units = "kMGTP";
  for (count /= 1000; count >= 999.5 && unit + 1 < units.size(); ++unit)
    count /= 1000;
  return fmt::format("{:.3g}{}", count, units[unit]);
}

std::string as_time(std::optional<double> seconds) {
  return seconds ? format_duration(duration(std::llround(std::clamp(*seconds, 0.0, 1e9) * 1e9)))
                 : "-";
}

std::string as_size(double bytes) {
  return format_size(static_cast<std::uint64_t>(std::clamp(bytes, 0.0, 1e19)));
}

std::string as_percent(double share) {
  return fmt::format("{:.0f}%", 100 * share);
}

void add_fact(text_page& page, std::string_view label, const text_list& parts,
              std::string_view between = ", ") {
  if (!parts.empty())
    page.add(fmt::format("{:<10}  ", label), fmt::format("{}", fmt::join(parts, between)));
}

bool repeats_loss(const value& metrics, const std::string& name, const value& figure) {
  const metric_type* const type = find_metric(name);
  // The name of a task may come first.
  const std::string loss = name.substr(0, name.rfind('.') + 1) + "loss";
  return type != nullptr && type->repeats_loss && figure == member(metrics, loss.c_str());
}

/// A summary nests the metrics of several tasks, which a running job names with dots.
value with_tasks_flat(const value& metrics) {
  value::object_t flat = loose::members(metrics);
  flat.erase("tasks");
  for (const auto& task : loose::members(member(metrics, "tasks"))) {
    for (const auto& figure : loose::members(task.second))
      flat[fmt::format("tasks.{}.{}", task.first, figure.first)] = figure.second;
  }
  return flat;
}

/// `steps` has the step of each set, where that is known.
void add_metrics(text_page& page, const value& sets, const value& steps = {}) {
  for (const char* set : {"train", "validation", "test"}) {
    const value metrics = with_tasks_flat(member(sets, set));
    text_list parts;
    for (const auto& [name, figure] : loose::members(metrics)) {
      if (repeats_loss(metrics, name, figure))
        continue;
      const std::string shown = !figure.is_number() ? "-"
                                : name == "rows"    ? whole(figure.get<double>())
                                                    : fmt::format("{:.4f}", figure.get<double>());
      parts.insert(name == "loss" ? parts.begin() : parts.end(), fmt::format("{} {}", name, shown));
    }
    if (const auto step = loose::number(steps, set); step && !parts.empty())
      parts.push_back("at step " + whole(step));
    add_fact(page, set, parts);
  }
}

/// Takes a job or a summary.
void add_model(text_page& page, const value& run) {
  if (const auto best = loose::number(run, "best_step"))
    add_fact(page, "model", {fmt::format("of step {}, which validated best", whole(best))});
  if (const value& positive = member(run, "positive_class"); positive.is_string())
    add_fact(page, "positive", {fmt::format("class \"{}\"", loose::text(positive))});
}

void add_recoveries(text_page& page, const value& job) {
  for (const value& each : list(job, "recovery_log"))
    add_fact(page, "recovery",
             {fmt::format("from step {} to {}: {}", whole(loose::number(each, "from_step")),
                          whole(loose::number(each, "to_step")), loose::text(each, "cause"))});
}

text_list parts_of_a_step(const value& job) {
  const double all = total(job, "step_seconds");
  if (all <= 0)
    return {};
  text_list parts;
  for (const char* part : {"data", "compute", "waiting"}) {
    const double seconds = total(member(job, "step_seconds"), part);
    parts.push_back(fmt::format("{} {} ({})", part, as_time(seconds), as_percent(seconds / all)));
  }
  parts.front().insert(0, as_time(all) + ": ");
  return parts;
}

/// Takes a job or a summary.
text_list speed_of(const value& run) {
  return {whole(loose::number(run, "samples_per_second")) + " samples/s",
          fmt::format("{} samples in {}", whole(loose::number(run, "samples")),
                      as_time(loose::number(run, "train_seconds")))};
}

void add_job(text_page& page, const value& job) {
  const auto count = [&job](const char* key) { return whole(loose::number(job, key)); };
  add_fact(page, "job",
           {fmt::format("{} at step {} of {}", loose::text(job, "status"), count("step"),
                        count("total_steps")),
            "epoch " + count("epoch"), "generation " + count("generation"),
            "recoveries " + count("recoveries")});
  if (const std::string cause = loose::text(job, "error"); !cause.empty())
    add_fact(page, "error", {cause});
  text_list speed = speed_of(job);
  speed.push_back(fmt::format("staleness {}", count("staleness_steps")));
  add_fact(page, "speed", speed);
  if (const auto left = loose::number(job, "seconds_left"))
    add_fact(
        page, "time left",
        {(member(job, "may_stop_early") == true ? "at most " : "") + as_time(std::ceil(*left))});
  add_fact(page, "a step", parts_of_a_step(job));
  add_model(page, job);
  add_metrics(page, member(job, "metrics"), member(job, "metric_steps"));
  const value& saved = member(job, "checkpoint");
  add_fact(page, "checkpoint",
           {saved.is_object() ? fmt::format("step {}, {} ago", whole(loose::number(saved, "step")),
                                            as_time(loose::number(saved, "age_seconds")))
                              : "none yet"});
  add_recoveries(page, job);
  for (const value& table : list(job, "tables"))
    add_fact(page, "table",
             {fmt::format("{}: {} rows in {}", loose::text(table, "name"),
                          whole(total(table, "rows")), as_size(total(table, "bytes")))});
  for (const value& server : list(job, "servers"))
    add_fact(page, "server " + whole(total(server, "rank")),
             {"on " + loose::text(server, "node"),
              "received " + as_size(total(server, "received_bytes")),
              "sent " + as_size(total(server, "sent_bytes"))});
}

void add_summary(text_page& page, const value& summary) {
  const auto count = [&summary](const char* key) { return whole(loose::number(summary, key)); };
  // A summary counts only what is saved, and a failed job may have come further.
  const std::string status = loose::text(summary, "status");
  add_fact(page, "job",
           {status == "failed" ? fmt::format("failed with {} steps saved", count("steps"))
                               : fmt::format("{} at step {}", status, count("steps")),
            "recoveries " + count("recoveries")});
  if (total(summary, "samples") > 0)
    add_fact(page, "speed", speed_of(summary));
  add_model(page, summary);
  add_metrics(page, summary);
  const value& tables = member(summary, "table_rows");
  for (const auto& table : loose::members(tables))
    add_fact(page, "table",
             {fmt::format("{}: {} rows", table.first, whole(total(tables, table.first.c_str())))});
}

/// A dash for those of a node whose reports are stale.
std::string rate_cell(const value& owner, const char* key, std::string (*format)(double)) {
  const value& rates = member(owner, "rates");
  const auto is_null = [](const value& rate) { return rate.is_null(); };
  const value& rate = member(rates, key);
  const bool is_unknown = rate.is_null() || std::any_of(rate.begin(), rate.end(), is_null);
  return is_unknown ? "-" : format(total(rates, key));
}

text_page::row node_row(const value& node) {
  const auto process = loose::number(node, "pid");
  const auto if_known = [&process](const std::string& cell) { return process ? cell : "-"; };
  return {loose::text(node, "name"),
          loose::text(node, "state"),
          whole(process),
          rate_cell(node, "cpu_seconds", as_percent),
          rate_cell(node, "paused_seconds", as_percent),
          if_known(as_size(total(member(node, "figures"), "resident_bytes"))),
          if_known(as_time(loose::number(node, "age_seconds"))),
          loose::text(node, "telemetry")};
}

std::string wait_in_words(const value& wait) {
  if (!wait.is_object())
    return {};
  text_list whom;
  for (const value& actor : list(wait, "whom"))
    whom.push_back(loose::text(actor));
  std::string words = loose::text(wait, "what");
  if (!whom.empty())
    words += fmt::format(" from {}", fmt::join(whom, ", "));
  const std::string where = loose::text(wait, "where");
  return where.empty() ? words : fmt::format("{} ({})", words, where);
}

/// What an actor on a silent node was last doing says nothing about the present.
std::string state_of(const value& actor, const value& status) {
  const bool is_silent = std::ranges::any_of(list(status, "nodes"), [&](const value& node) {
    return member(node, "name") == member(actor, "node") && member(node, "state") == "silent";
  });
  return is_silent ? "silent" : loose::text(actor, "state");
}

text_page::row actor_row(const value& actor, const value& status) {
  const value& figures = member(actor, "figures");
  return {loose::text(actor, "name"),
          loose::text(actor, "node"),
          state_of(actor, status),
          as_time(loose::number(actor, "since_seconds")),
          whole(loose::number(actor, "step")),
          rounded(total(figures, "mailbox_messages")),
          rounded(total(figures, "messages")),
          as_time(total(figures, "handling_seconds")),
          as_time(total(figures, "work_seconds")),
          wait_in_words(member(actor, "waiting_for"))};
}

text_page::row link_row(const value& link) {
  const value& figures = member(link, "figures");
  const double used = total(figures, "credits_used");
  const std::string transport = loose::text(link, "transport");
  return {loose::text(link, "node"),
          loose::text(link, "peer"),
          (transport == "shared_memory" ? "shm" : transport) +
              (member(link, "tls") == true ? "+tls" : ""),
          as_size(total(figures, "sent_bytes")),
          rate_cell(link, "sent_bytes", as_size),
          as_size(total(figures, "received_bytes")),
          rounded(total(figures, "queued_frames")),
          fmt::format("{}/{}", whole(used), whole(used + total(figures, "credits_free"))),
          as_time(loose::number(link, "silent_seconds"))};
}

std::vector<text_page::row> rows_of(const value& status, const char* key,
                                    const std::function<text_page::row(const value&)>& row_of) {
  std::vector<text_page::row> rows;
  std::ranges::transform(list(status, key), std::back_inserter(rows), row_of);
  return rows;
}

}  // namespace

std::vector<std::string> status_lines(const job_status& seen, std::size_t width) {
  const value& status = seen.document();
  text_page page(width);
  const auto& findings = list(status, "diagnosis");
  for (const value& finding : findings)
    page.add(findings.size() > 1 ? "- " : "", loose::text(finding, "text"));
  if (member(status, "job").is_object()) {
    page.add_gap();
    add_job(page, member(status, "job"));
  } else if (member(status, "summary").is_object()) {
    page.add_gap();
    add_summary(page, member(status, "summary"));
  } else if (!list(status, "nodes").empty() && !loose::text(status, "run").empty()) {
    page.add_gap();
    add_fact(page, "job", {"not shown: only the Tracker's node has the whole view"});
  }
  // clang-format off
  page.add_table({{"NODE"}, {"STATE"}, {"PID", numeric}, {"CPU", numeric}, {"PAUSED", numeric},
                  {"MEMORY", numeric}, {"HEARD", numeric}, {"TELEMETRY"}},
                 rows_of(status, "nodes", node_row));
  page.add_table({{"ACTOR"}, {"NODE"}, {"STATE"}, {"FOR", numeric}, {"STEP", numeric},
                  {"MAIL", numeric}, {"MSGS", numeric}, {"HANDLING", numeric},
                  {"WORK", numeric}, {"WAITS FOR"}},
                 rows_of(status, "actors",
                         [&](const value& actor) { return actor_row(actor, status); }));
  page.add_table({{"LINK"}, {"TO"}, {"VIA"}, {"SENT", numeric}, {"SENT/S", numeric},
                  {"RECEIVED", numeric}, {"QUEUE", numeric}, {"CREDITS", numeric}, {"SILENT"}},
                 rows_of(status, "links", link_row));
  // clang-format on
  return page.lines();
}

void print_status(const job_status& seen) {
  const std::size_t width = terminal_width().value_or(unlimited_width);
  fmt::print("{}\n", fmt::join(status_lines(seen, width), "\n"));
}

}  // namespace troupe::internal
