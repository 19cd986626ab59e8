#include "library/serving/serving_metrics.hpp"

#include <prometheus/counter.h>
#include <prometheus/gauge.h>
#include <prometheus/histogram.h>
#include <prometheus/registry.h>
#include <prometheus/text_serializer.h>

#include <chrono>
#include <map>
#include <mutex>
#include <vector>

#include "learning/base/safetensors.hpp"
#include "library/telemetry/metrics_text.hpp"

namespace troupe::internal {
namespace {

const prometheus::Histogram::BucketBoundaries& latency_buckets() {
  static const prometheus::Histogram::BucketBoundaries seconds{
      0.00005, 0.0001, 0.00025, 0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025,
      0.05,    0.1,    0.25,    0.5,    1,     2.5,    5,     10};
  return seconds;
}

}  // namespace

/// Released names stay.
struct serving_metrics::series {
  using counters = prometheus::Family<prometheus::Counter>;
  using histograms = prometheus::Family<prometheus::Histogram>;

  counters& counter(const char* name, const char* help) {
    return prometheus::BuildCounter().Name(name).Help(help).Register(registry);
  }

  histograms& histogram(const char* name, const char* help) {
    return prometheus::BuildHistogram().Name(name).Help(help).Register(registry);
  }

  prometheus::Registry registry;
  counters& requests = counter("troupe_serve_requests_total", "Requests that were answered.");
  histograms& latency = histogram("troupe_serve_request_seconds",
                                  "Time from a request's headers until its reply was ready.");
  prometheus::Counter& rows = counter("troupe_serve_rows_total", "Rows that were scored.").Add({});
  prometheus::Histogram& batches =
      histogram("troupe_serve_batch_requests", "Requests that were scored together.")
          .Add({}, prometheus::Histogram::BucketBoundaries{1, 2, 4, 8, 16, 32, 64, 128, 256});
  counters& keys = counter("troupe_serve_keys_total", "Occurrences of a feature's keys.");
  counters& unknown_keys =
      counter("troupe_serve_unknown_keys_total", "Those for which the model had no row.");
  counters& reloads = counter("troupe_serve_reloads_total", "Attempts to load a new model.");
  prometheus::Counter& loaded = reloads.Add({{"result", "loaded"}});
  prometheus::Counter& failed = reloads.Add({{"result", "failed"}});

  /// Guards all below. The library guards those above.
  std::mutex mutex;
  /// Finding a series by its labels would cost more than counting.
  std::map<std::pair<std::string_view, unsigned>,
           std::pair<prometheus::Counter*, prometheus::Histogram*>>
      by_route_and_status;
  /// Only to tell it from others.
  const served_model* model = nullptr;
  std::string checksum;
  std::chrono::duration<double> loaded_at{};
  bool is_stale = false;
  std::map<std::string, key_counts> keys_of_model;
};

serving_metrics::serving_metrics() : series_(std::make_unique<series>()) {}

serving_metrics::~serving_metrics() = default;

void serving_metrics::add_request(std::string_view route, unsigned status, double seconds) {
  const std::lock_guard lock(series_->mutex);
  auto& [count, latency] = series_->by_route_and_status[{route, status}];
  if (latency == nullptr) {
    const std::string name(route);
    count = &series_->requests.Add({{"route", name}, {"status", std::to_string(status)}});
    latency = &series_->latency.Add({{"route", name}}, latency_buckets());
  }
  count->Increment();
  latency->Observe(seconds);
}

void serving_metrics::add_batch(std::span<exchange* const> answered) {
  std::size_t rows = 0;
  std::size_t scored = 0;
  for (const exchange* each : answered) {
    rows += each->rows;
    scored += each->rows > 0 ? 1 : 0;
  }
  if (scored == 0)
    return;
  series_->rows.Increment(static_cast<double>(rows));
  series_->batches.Observe(static_cast<double>(scored));
}

void serving_metrics::add_keys(const served_model& scorer, std::span<const key_counts> counts) {
  const std::lock_guard lock(series_->mutex);
  for (const key_counts& each : counts) {
    if (each.all == 0)
      continue;
    const std::string feature = label_text(each.feature);
    series_->keys.Add({{"feature", feature}}).Increment(static_cast<double>(each.all));
    series_->unknown_keys.Add({{"feature", feature}}).Increment(static_cast<double>(each.unknown));
    if (&scorer == series_->model) {
      key_counts& total = series_->keys_of_model[feature];
      total.all += each.all;
      total.unknown += each.unknown;
    }
  }
}

void serving_metrics::note_model(const served_model& model) {
  const auto& metadata = model.saved().file.metadata();
  const auto checksum = metadata.find(checksum_key);
  const std::lock_guard lock(series_->mutex);
  if (std::exchange(series_->model, &model) != nullptr)
    series_->loaded.Increment();
  series_->checksum = checksum == metadata.end() ? "" : checksum->second;
  series_->loaded_at = std::chrono::system_clock::now().time_since_epoch();
  series_->is_stale = false;
  series_->keys_of_model.clear();
}

void serving_metrics::note_failed_reload() {
  const std::lock_guard lock(series_->mutex);
  series_->failed.Increment();
  series_->is_stale = true;
}

std::string serving_metrics::text(std::size_t clients, std::size_t waiting_requests) const {
  prometheus::Registry present;
  const auto set = [&present](const char* name, const char* help, auto value,
                              const std::map<std::string, std::string>& labels = {}) {
    prometheus::BuildGauge().Name(name).Help(help).Register(present).Add(labels).Set(
        static_cast<double>(value));
  };
  set("troupe_serve_connections", "Open connections.", clients);
  set("troupe_serve_waiting_requests", "Requests that wait for a thread.", waiting_requests);
  const std::lock_guard lock(series_->mutex);
  set("troupe_serve_model_info", "1, with the checksum of the model that is served.", 1,
      {{"checksum", series_->checksum}});
  set("troupe_serve_model_loaded_timestamp_seconds", "When it was loaded.",
      series_->loaded_at.count());
  set("troupe_serve_model_stale", "1 while a newer model cannot be loaded.", series_->is_stale);
  for (const auto& [feature, total] : series_->keys_of_model) {
    set("troupe_serve_unknown_key_share", "The share of unknown keys since the model was loaded.",
        static_cast<double>(total.unknown) / static_cast<double>(total.all),
        {{"feature", feature}});
  }
  const prometheus::TextSerializer serializer;
  return serializer.Serialize(series_->registry.Collect()) +
         serializer.Serialize(present.Collect());
}

}  // namespace troupe::internal
