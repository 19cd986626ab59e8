#include "actors/telemetry/board.hpp"

#include <algorithm>

#include "actors/telemetry/measures.hpp"

namespace troupe::internal {

telemetry_board::telemetry_board(const cluster_spec& cluster, node_index here)
    : limits_(cluster), reports_(cluster.nodes.size()) {
  for (const node_spec& entry : cluster.nodes)
    frame_.node_names.push_back(entry.name);
  frame_.here = here;
  frame_.workers_a_group = cluster.workers;
}

cluster_view telemetry_board::view() const {
  cluster_view seen = copy(true);
  seen.diagnosis = diagnose(seen, limits_);
  return seen;
}

cluster_view telemetry_board::view_of_stalls() const {
  cluster_view seen = copy(false);
  seen.diagnosis = find_stalls(seen, limits_);
  return seen;
}

cluster_view telemetry_board::copy(bool with_curves) const {
  std::unique_lock lock(mutex_);
  const clock::time_point now = clock::now();
  cluster_view seen = frame_;
  for (node_index node = 0; node < reports_.size(); ++node) {
    if (seen.here == tracker_node || node == tracker_node || node == seen.here)
      seen.nodes.push_back(node_as_seen(node, now));
  }
  if (seen.here != tracker_node)
    return seen;
  job_view& job = seen.job.emplace(job_);
  job.checkpoint_age = now - checkpointed_;
  for (const auto& [set, points] : curves_) {
    if (with_curves)
      job.curves[set] = points.points();
  }
  const auto derive = derive_;
  const duration untimed = now - timed_;
  lock.unlock();
  // The Barrier's word is newer than the last line of metrics, and it shows a standstill.
  if (const auto barrier = actors_of(seen, role::barrier);
      job.status == "running" && !barrier.empty()) {
    job.step = std::max(job.step, barrier.front().report->step);
    job.train_seconds += in_seconds(untimed);
    derive(job);
    job.samples_per_second = rate_of(barrier.front().report->figures, measure::samples);
  }
  return seen;
}

node_view telemetry_board::node_as_seen(node_index node, clock::time_point now) const {
  node_view seen{node, node_state::live};
  if (node != frame_.here) {
    const std::vector<link_report> none;
    const auto& own = reports_[frame_.here].report;
    const std::vector<link_report>& links = own ? own->links : none;
    const auto link = std::ranges::find(links, node, &link_report::peer);
    if (link == links.end())
      return {node, node_state::absent};
    if (link->silent > limits_.silence)
      seen.state = node_state::silent;
    seen.age = link->silent;
  }
  if (const pinned_report& pinned = reports_[node]; pinned.report) {
    seen.report = pinned.report;
    seen.age = now - pinned.when;
  }
  return seen;
}

void telemetry_board::pin(node_index node, node_report report) {
  drop_unknown(report);
  pinned_report pinned{std::make_shared<node_report>(std::move(report)), clock::now()};
  const std::lock_guard lock(mutex_);
  std::swap(reports_.at(node), pinned);
}

void telemetry_board::renew(node_index node) {
  const std::lock_guard lock(mutex_);
  reports_.at(node).when = clock::now();
}

void telemetry_board::name_run(std::string id) {
  const std::lock_guard lock(mutex_);
  frame_.run = std::move(id);
}

void telemetry_board::change_job(const std::function<void(job_view&)>& change) {
  const std::lock_guard lock(mutex_);
  const std::pair before{job_.train_seconds, job_.status};
  change(job_);
  if (before != std::pair{job_.train_seconds, job_.status})
    timed_ = clock::now();
}

void telemetry_board::derive_by(std::function<void(job_view&)> derive) {
  const std::lock_guard lock(mutex_);
  derive_ = std::move(derive);
}

void telemetry_board::note_checkpoint(std::optional<std::uint64_t> step, duration age) {
  const std::lock_guard lock(mutex_);
  job_.checkpoint_step = step;
  checkpointed_ = clock::now() - age;
}

void telemetry_board::plot(const std::string& set, curve_point point) {
  const std::lock_guard lock(mutex_);
  curves_[set].add(std::move(point));
}

void telemetry_board::clear_curves() {
  const std::lock_guard lock(mutex_);
  curves_.clear();
  job_.metrics.clear();
}

}  // namespace troupe::internal
