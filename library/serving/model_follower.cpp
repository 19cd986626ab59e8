#include "library/serving/model_follower.hpp"

#include <fmt/format.h>
#include <malloc.h>
#include <pthread.h>

#include <algorithm>

#include "actors/runtime/log.hpp"
#include "config/names.hpp"
#include "config/shortage.hpp"

namespace troupe::internal {
namespace {

/// The same files may load later, as once there is memory or their disk is back.
constexpr auto reload_retry = std::chrono::seconds(30);

void warn_of_names(std::string_view what, const std::vector<std::string>& names,
                   const std::vector<std::string>& but) {
  std::vector<std::string> shown;
  for (const std::string& name : names) {
    if (std::ranges::find(but, name) == but.end())
      shown.push_back(excerpt(name));
  }
  if (!shown.empty())
    log_warning("the new model {}: {}", what, fmt::format("{}", fmt::join(shown, ", ")));
}

void warn_of_differences(const saved_model& before, const saved_model& after) {
  warn_of_names("needs columns that the last did not", after.preprocessing->columns(),
                before.preprocessing->columns());
  warn_of_names("lacks results that the last gave", before.outputs, after.outputs);
}

}  // namespace

model_follower::model_follower(serving_options options,
                               std::optional<std::chrono::nanoseconds> interval,
                               serving_metrics& metrics, model_sink serve)
    : options_(std::move(options)),
      metrics_(metrics),
      serve_(std::move(serve)),
      seen_(options_),
      tried_(seen_) {
  load();
  if (interval)
    thread_ = std::thread(&model_follower::follow, this, *interval, stop_.get_future());
}

model_follower::~model_follower() {
  stop_.set_value();
  if (thread_.joinable())
    thread_.join();
}

void model_follower::follow(std::chrono::nanoseconds interval, const std::future<void>& stopped) {
  ::pthread_setname_np(::pthread_self(), "troupe-reload");
  while (stopped.wait_for(interval) == std::future_status::timeout) {
    free_unused_models();
    try {
      look();
    } catch (const std::bad_alloc&) {
      // The next look may have the memory.
    }
  }
}

void model_follower::look() {
  const model_stamp before = std::exchange(seen_, model_stamp(options_));
  const auto began = clock::now();
  // A file that has changed since the last look may still be being copied.
  if (seen_.files != before.files || began < rests_until_)
    return;
  if (seen_ != tried_)
    problem_.clear();
  else if (began < next_retry_)
    return;
  tried_ = seen_;
  try {
    load();
    next_retry_ = clock::time_point::max();
  } catch (const std::exception& thrown) {
    next_retry_ = clock::now() + reload_retry;
    // Otherwise its writer has gone on, and it is tried again.
    if (model_stamp(options_).files == tried_.files)
      report(thrown);
  }
  // A run may write checkpoints faster than they load, and requests need the cores.
  rests_until_ = clock::now() + 2 * (clock::now() - began);
}

void model_follower::load() {
  const followed_run run(options_.model);
  if (passes_over(run))
    return;
  auto loaded = std::make_shared<const served_model>(options_);
  // It may have started over meanwhile.
  if (passes_over(followed_run(options_.model)))
    return;
  switch_to(std::move(loaded));
  if (run.is_finished)
    finished_ = run;
  else if (run.folder != finished_.folder && !run.folder.empty())
    finished_ = {};
}

/// Its early checkpoints have learnt next to nothing.
bool model_follower::passes_over(const followed_run& run) {
  if (!run.starts_over(finished_))
    return false;
  if (std::exchange(awaited_run_, run.id) != run.id) {
    log_info("the run in {} has started over; the last model serves on until it has finished",
             options_.model.string());
  }
  return true;
}

void model_follower::switch_to(std::shared_ptr<const served_model> loaded) {
  // What the scoring threads could not set up must fail here, while the last model still serves.
  const responder trial(*loaded);
  replaced_.reserve(replaced_.size() + 1);
  metrics_.note_model(*loaded);
  serve_(loaded);
  const std::shared_ptr<const served_model> last = std::exchange(model_, std::move(loaded));
  const saved_model& saved = model_->saved();
  if (last) {
    replaced_.push_back(last);
    log_info("now serving the new model from {}", saved.path.string());
    warn_of_differences(last->saved(), saved);
  }
  if (!saved.note.empty())
    write_log(log_level::info, saved.note);
}

void model_follower::report(const std::exception& thrown) {
  const std::string cause = explained(thrown).what();
  if (std::exchange(problem_, cause) == cause)
    return;
  metrics_.note_failed_reload();
  log_warning("the last model serves on, since the new one cannot be loaded: {}", cause);
}

void model_follower::free_unused_models() {
  // Each thread's heap would otherwise keep the most that it has ever held.
  if (std::erase_if(replaced_, [](const auto& model) { return model.use_count() == 1; }) > 0)
    ::malloc_trim(0);
}

}  // namespace troupe::internal
