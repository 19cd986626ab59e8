#include <algorithm>
#include <array>
#include <atomic>
#include <mutex>
#include <troupe/model.hpp>

#include "actors/runtime/log.hpp"
#include "config/names.hpp"
#include "config/shortage.hpp"
#include "learning/kernels/caller_settings.hpp"
#include "learning/scoring/scorer.hpp"

namespace troupe::internal {

/// What one call works in.
class scoring_workspace {
 public:
  explicit scoring_workspace(const saved_model& saved) : saved_(saved), scorer_(saved) {
    batch_.wanted_features = saved.model->wanted_features;
  }

  std::vector<float> predict(std::span<const model::row> rows) {
    std::vector<float> results;
    results.reserve(rows.size() * saved_.outputs.size());
    for (std::size_t first = 0; first < rows.size(); first += batch_.rows) {
      batch_.clear(saved_.preprocessing->sources().size());
      const std::size_t end = std::min(rows.size(), first + scorer_.batch_rows());
      for (std::size_t number = first; number < end; ++number)
        append(rows[number], number);
      const std::span<const float> part = scorer_.predict(batch_, first);
      results.insert(results.end(), part.begin(), part.end());
    }
    return results;
  }

 private:
  void append(const model::row& row, std::size_t number) {
    features_.clear();
    for (const model::feature& feature : row.features)
      features_.push_back({feature.index, feature.value, feature.field});
    try {
      saved_.preprocessing->append({row.cells, features_, row.image}, batch_);
    } catch (const error& cause) {
      throw error(cause.kind(), fmt::format("row {}: {}", number, cause.what()));
    }
  }

  const saved_model& saved_;
  scorer scorer_;
  batch batch_;
  std::vector<key_entry> features_;
};

/// Workspaces that no call is using. Each has a cache line to itself.
class alignas(64) idle_workspaces {
 public:
  /// Null if there is none.
  std::unique_ptr<scoring_workspace> take() {
    const std::lock_guard lock(mutex_);
    if (idle_.empty())
      return nullptr;
    std::unique_ptr<scoring_workspace> taken = std::move(idle_.back());
    idle_.pop_back();
    return taken;
  }

  void give(std::unique_ptr<scoring_workspace> used) {
    const std::lock_guard lock(mutex_);
    idle_.push_back(std::move(used));
  }

 private:
  std::mutex mutex_;
  std::vector<std::unique_ptr<scoring_workspace>> idle_;
};

}  // namespace troupe::internal

namespace troupe {
namespace {

/// Counts threads in the order of their first calls.
std::size_t thread_number() {
  static std::atomic<std::size_t> next{0};
  thread_local const std::size_t own = next++;
  return own;
}

}  // namespace

struct model::state {
  explicit state(const std::filesystem::path& path)
      : saved(path), columns(saved.preprocessing->columns()) {
    for (const internal::saved_task& task : saved.tasks) {
      if (!task.label.empty())
        tasks.push_back(task.label);
    }
  }

  internal::saved_model saved;
  std::vector<std::string> columns;
  std::vector<std::string> tasks;
  /// Threads are spread over these, so that they seldom share a lock. Unlike thread-local storage,
  /// they are freed with the model.
  std::array<internal::idle_workspaces, 64> idle;
};

model::model(std::shared_ptr<state> loaded) : state_(std::move(loaded)) {}

model model::load(const std::filesystem::path& path) {
  const internal::caller_settings_kept settings;
  const auto loaded = internal::naming_limits([&] { return std::make_shared<state>(path); });
  if (!loaded->saved.note.empty())
    internal::write_log(internal::log_level::info, loaded->saved.note);
  return model(loaded);
}

const std::vector<std::string>& model::columns() const {
  return state_->columns;
}

const std::vector<std::string>& model::outputs() const {
  return state_->saved.outputs;
}

const std::vector<std::string>& model::classes() const {
  return state_->saved.classes;
}

const std::vector<std::string>& model::tasks() const {
  return state_->tasks;
}

const std::vector<std::string>& model::classes(std::string_view task) const {
  const auto found = std::ranges::find(tasks(), task);
  if (found == tasks().end())
    throw internal::bad_input("the model has no task \"{}\"; tasks() lists them",
                              internal::excerpt(task));
  return state_->saved.tasks[found - tasks().begin()].classes;
}

std::vector<float> model::predict(const row& one) const {
  return predict(std::span(&one, 1));
}

std::vector<float> model::predict(std::span<const row> rows) const {
  const internal::caller_settings_kept settings;
  internal::idle_workspaces& idle = state_->idle[thread_number() % state_->idle.size()];
  std::unique_ptr<internal::scoring_workspace> own = idle.take();
  if (!own)
    own = std::make_unique<internal::scoring_workspace>(state_->saved);
  std::vector<float> results = own->predict(rows);
  idle.give(std::move(own));
  return results;
}

}  // namespace troupe
