#include "actors/api/run_ledger.hpp"

#include <cmath>
#include <nlohmann/json.hpp>

#include "actors/node/log.hpp"
#include "learning/checkpoint/model_file.hpp"
#include "learning/checkpoint/run_folder.hpp"

namespace troupe::internal {

namespace {

std::optional<set_result> result_of(const evaluation& given, const dataset* data,
                                    const graph& model) {
  if (given.totals.rows == 0)
    return std::nullopt;
  return set_result{
      static_cast<std::uint64_t>(given.totals.rows) - data->skipped_rows().size(),
      model.loss->metrics(given.totals,
                          std::isnan(given.auc) ? std::nullopt : std::optional{given.auc})};
}

}  // namespace

run_ledger::run_ledger(std::shared_ptr<const prepared_job> job, std::filesystem::path out)
    : job_(std::move(job)),
      out_(std::move(out)),
      store_(out_, [](const std::string& text) { write_log(log_level::warning, text); }),
      progress_(*job_) {}

generation_start run_ledger::begin_generation(bool planned) {
  if (planned)
    store_.close_generation();
  store_.begin_generation();
  const auto newest = store_.newest_whole();
  if (newest && newest->content().identity != job_->identity)
    throw bad_input(
        "{} is another job's checkpoint: {}", newest->folder().string(),
        describe_difference(job_->identity, "here", newest->content().identity, "in it"));
  start_ = saved_ = newest ? newest->content().where : job_->cut_at(0);
  store_.withdraw(run_files::summary);
  // Each generation writes to a file of its own, so a fenced one cannot append to its successor's.
  store_.publish(run_files::metrics, [this](const std::filesystem::path& file) {
    progress_.restart(start_, out_ / run_files::metrics, file);
  });
  if (newest)
    log_info("resuming from the checkpoint at step {}", start_.step);
  else if (store_.is_restart())
    log_info("there is no checkpoint yet, so the job starts from step 0");
  if (start_.step > job_->total_steps)
    log_warning("the job asks for {} steps, but its checkpoint already has more",
                job_->total_steps);
  return {store_.generation(), {start_.step, newest.has_value()}, store_.is_recovery()};
}

void run_ledger::list_nodes(const std::vector<node_listing>& nodes) {
  auto list = nlohmann::ordered_json::array();
  for (const node_listing& entry : nodes)
    list.push_back({{"name", entry.name},
                    {"pid", entry.info.process},
                    {"address", to_string(entry.info.advertised)},
                    {"telemetry", nullptr}});
  store_.publish(run_files::nodes, list.dump(2) + "\n");
}

void run_ledger::report(const message::progress& news) {
  store_.require_current();
  progress_.report(news);
}

void run_ledger::commit(const message::cut_reached& reached, std::vector<shard_record> shards) {
  cut where = job_->cut_at(reached.step);
  where.train_nanoseconds =
      start_.train_nanoseconds + static_cast<std::uint64_t>(reached.elapsed.count());
  try {
    store_.commit({where, job_->identity, std::move(shards), job_->data.preprocessing->to_json()});
  } catch (const error& cause) {
    throw failure("cannot commit the checkpoint of step {}: {}", where.step, cause.what());
  }
  saved_ = where;
}

void run_ledger::conclude(ending how, const std::string& cause, const evaluations& results) {
  end_progress();
  store_.close_generation();
  store_.discard_staged();
  // A run that failed before it changed anything leaves the earlier, finished one standing.
  if (read_summary(out_).value_or(run_summary{}).status == "finished")
    return;
  try {
    if (how == ending::finished)
      store_.publish(run_files::model, [&](const std::filesystem::path& file) {
        write_model(file, *job_->model, job_->data.preprocessing->to_json(),
                    checkpoint(checkpoint_folder(out_, saved_.step)));
      });
  } catch (const error& unwritten) {
    write_summary(ending::failed, unwritten.what(), results);
    throw;
  }
  write_summary(how, cause, results);
}

void run_ledger::conclude_abandoned(ending how, const std::string& cause) {
  store_.begin_generation();
  if (const auto step = newest_checkpoint_step(out_))
    saved_ = checkpoint(checkpoint_folder(out_, *step)).content().where;
  conclude(how, cause, {});
}

void run_ledger::write_summary(ending how, const std::string& cause,
                               const evaluations& results) const {
  run_summary summary{how == ending::finished  ? "finished"
                      : how == ending::stopped ? "stopped"
                                               : "failed",
                      saved_.step,
                      job_->samples_after(saved_.step),
                      static_cast<double>(saved_.train_nanoseconds) / 1e9,
                      store_.recoveries(),
                      job_->skipped_rows(),
                      {},
                      result_of(results.validation, job_->data.validation.get(), *job_->model),
                      result_of(results.test, job_->data.test.get(), *job_->model),
                      cause};
  if (how == ending::finished) {
    const checkpoint last(checkpoint_folder(out_, saved_.step));
    for (const table_settings& table : job_->tables)
      summary.table_rows[table.name] = last.table_rows(table.name);
  }
  store_.publish(run_files::summary, to_json(summary));
}

}  // namespace troupe::internal
