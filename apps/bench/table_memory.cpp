// Measures what a sparse table costs in resident memory: by row, under a cap, and while a
// checkpoint is read. Each case runs in a process of its own, so that none reuses another's heap.

#include <fmt/core.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <ctime>
#include <fstream>
#include <functional>
#include <string>
#include <vector>

#include "learning/storage/model_file.hpp"
#include "learning/storage/table_storage.hpp"
#include "learning/tables/shards.hpp"

namespace troupe::internal {
namespace {

constexpr std::uint64_t many_rows = 10'000'000;
constexpr std::uint64_t batch_keys = 10'000;
constexpr double mebibyte = 1 << 20;
constexpr range all_shards{0, table_shards};

double status_bytes(std::string_view name) {
  std::ifstream status("/proc/self/status");
  for (std::string line; std::getline(status, line);) {
    if (line.starts_with(name))
      return 1024 * std::stod(line.substr(name.size()));
  }
  throw failure("/proc/self/status has no {}", name);
}

/// Resident memory and CPU time since it was made.
class meter {
 public:
  meter() {
    if (!(std::ofstream("/proc/self/clear_refs") << "5" << std::flush))
      throw failure("cannot reset the peak of resident memory in /proc/self/clear_refs");
  }

  double bytes() const { return status_bytes("VmRSS:") - start_bytes_; }
  double peak_bytes() const { return status_bytes("VmHWM:") - start_bytes_; }
  double seconds() const { return static_cast<double>(std::clock() - start_) / CLOCKS_PER_SEC; }

 private:
  double start_bytes_ = status_bytes("VmRSS:");
  std::clock_t start_ = std::clock();
};

table_settings settings_of(std::uint32_t dim, std::string_view type, std::string_view options) {
  const std::string layer = fmt::format(R"({{"optimizer": {{"type": "{}"}}{}}})", type, options);
  job_identity ignored;
  return read_table_settings(
      {.name = "table", .dim = dim, .initial_deviation = 0.01F, .options = section::parse(layer)},
      1, nullptr, ignored);
}

/// Pulls and updates batches of consecutive keys.
class feeder {
 public:
  explicit feeder(const table_settings& settings)
      : table(settings, all_shards),
        gradient_(batch_keys * settings.dim, 0.01F),
        pulled_(gradient_.size()) {}

  void feed(std::uint64_t first_key, std::uint32_t occurrences) {
    for (std::uint64_t index = 0; index < batch_keys; ++index) {
      keys_[index] = first_key + index;
      occurrences_[index] = occurrences;
    }
    table.pull(keys_, pull_kind::training, pulled_);
    table.apply({++updates_, keys_, occurrences_, gradient_});
  }

  sparse_table table;

 private:
  std::vector<std::uint64_t> keys_ = std::vector<std::uint64_t>(batch_keys);
  std::vector<std::uint32_t> occurrences_ = std::vector<std::uint32_t>(batch_keys);
  std::vector<float> gradient_;
  std::vector<float> pulled_;
  std::uint64_t updates_ = 0;
};

/// With `guarded`, all keys wait for admission before any gets a row, which is the worst order.
bool measure_rows(std::uint32_t dim, std::string_view type, bool guarded) {
  const table_settings settings = settings_of(
      dim, type,
      guarded ? R"(, "admit": {"count": 2}, "evict": {"idle_steps": 1001, "memory": "64GB"})" : "");
  feeder source(settings);
  const meter used;
  const std::uint64_t passes = guarded ? 2 : 1;
  for (std::uint64_t key = 0; key < passes * many_rows; key += batch_keys)
    source.feed(key % many_rows, 1);
  const double nanoseconds = used.seconds() * 1e9 / static_cast<double>(passes * many_rows);
  const double at_size = used.bytes() / static_cast<double>(source.table.rows());
  double worst = used.peak_bytes() / static_cast<double>(source.table.rows());
  // Twice the rows pass every phase of the growth of the index.
  for (std::uint64_t key = many_rows; !guarded && key < 2 * many_rows; key += batch_keys) {
    source.feed(key, 1);
    worst = std::max(worst, used.peak_bytes() / static_cast<double>(source.table.rows()));
  }
  const double limit = 1.3 * static_cast<double>(bytes_per_row(settings) - bytes_per_key) + 32;
  fmt::print("{:>3}  {:<9}  {:<12}  {:>11.1f}  {:>5.1f}  {:>5.1f}  {:>8.0f}\n", dim, type,
             guarded ? "yes" : "no", at_size, worst, limit, nanoseconds);
  return worst <= limit;
}

/// New keys keep coming. At first they all wait, and then they all get rows.
bool measure_cap(std::uint32_t dim, std::string_view type) {
  const table_settings settings =
      settings_of(dim, type, R"(, "admit": {"count": 2}, "evict": {"memory": "64MB"})");
  feeder source(settings);
  const meter used;
  constexpr std::uint64_t keys_a_reading = many_rows / 2;
  fmt::print("dim {:>2}, {:<7}", dim, type);
  for (std::uint64_t key = 0; key < 6 * keys_a_reading; key += batch_keys) {
    source.feed(key, key < 2 * keys_a_reading ? 1 : 2);
    if ((key + batch_keys) % keys_a_reading == 0)
      fmt::print(" {:>6.1f}", used.bytes() / mebibyte);
  }
  fmt::print("  peak {:.1f}; {:.0f} ns a key\n", used.peak_bytes() / mebibyte,
             used.seconds() * 1e9 / (6 * keys_a_reading));
  return used.peak_bytes() <= 1.3 * static_cast<double>(settings.memory_cap_bytes);
}

bool measure_checkpoint(std::uint64_t rows, const std::filesystem::path& folder) {
  const table_settings settings = settings_of(8, "adagrad", "");
  feeder source(settings);
  for (std::uint64_t key = 0; key < rows; key += batch_keys)
    source.feed(key, 1);
  fmt::print("{:>8} rows", rows);
  const auto measure_phase = [](std::string_view name, const std::function<void()>& work) {
    const meter used;
    work();
    fmt::print("  {} {:.1f} MiB, {:.2f} s;", name, used.peak_bytes() / mebibyte, used.seconds());
  };
  measure_phase("write", [&] {
    const std::array snapshots{source.table.snapshot()};
    write_manifest(folder, {.shards = {write_shard(folder / "shard", {}, {}, snapshots)}});
  });
  const checkpoint saved(folder);
  measure_phase("verify", [&] { saved.verify(); });
  measure_phase("export", [&] {
    write_model(folder / "model", {.tables = {{.name = "table", .dim = 8}}}, "{}", saved);
  });
  measure_phase("load", [&] { load_table(saved, settings, all_shards); });
  fmt::print("\n");
  return true;
}

bool in_new_process(const std::function<bool()>& measure) {
  std::fflush(stdout);
  const pid_t child = ::fork();
  if (child == 0) {
    bool passed = false;
    try {
      passed = measure();
    } catch (const error& cause) {
      fmt::print(stderr, "{}\n", cause.what());
    }
    std::fflush(stdout);
    ::_exit(passed ? 0 : 1);
  }
  int status = 1;
  return child > 0 && ::waitpid(child, &status, 0) == child && status == 0;
}

bool measure_all() {
  struct kind {
    std::uint32_t dim;
    std::string_view type;
  };
  bool passed = true;
  fmt::print("dim  optimizer  admit, evict  bytes a row  worst  limit  ns a key\n");
  for (const kind each :
       {kind{1, "sgd"}, {1, "adagrad"}, {1, "ftrl"}, {8, "adagrad"}, {16, "adam"}}) {
    for (const bool guarded : {false, true})
      passed &= in_new_process([&] { return measure_rows(each.dim, each.type, guarded); });
  }
  fmt::print("\nMiB under a cap of 64, after every 5 million new keys\n");
  for (const kind each : {kind{1, "sgd"}, {16, "adam"}})
    passed &= in_new_process([&] { return measure_cap(each.dim, each.type); });

  fmt::print("\nPeak of added memory for a checkpoint of dim 8 with adagrad\n");
  std::string folder = std::filesystem::temp_directory_path() / "troupe-table-XXXXXX";
  if (::mkdtemp(folder.data()) == nullptr) {
    fmt::print(stderr, "cannot make {}; set TMPDIR to a folder with 1.2 GB free\n", folder);
    return false;
  }
  for (const std::uint64_t rows : {many_rows / 10, many_rows})
    passed &= in_new_process([&] { return measure_checkpoint(rows, folder); });
  std::filesystem::remove_all(folder);
  return passed;
}

}  // namespace
}  // namespace troupe::internal

/// Exits with 1 if a figure is beyond its limit.
int main() {
  return troupe::internal::measure_all() ? 0 : 1;
}
