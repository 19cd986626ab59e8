// Jobs in a program whose OpenMP has settings of its own.

#include <omp.h>
#include <sched.h>

#include <atomic>
#include <troupe/troupe.hpp>

#include "tests/support/idx_files.hpp"
#include "tests/support/scratch.hpp"

namespace {

using troupe::internal::scratch_folder;

/// Trains with two threads, and returns the model file.
std::string model_of_two_threads() {
  const scratch_folder folder;
  troupe::job job;
  job.set("cluster.threads_per_worker", 2).set("data.format", "idx");
  job.set("data.train",
          troupe::internal::write_idx_pair(folder.path(), "train", 128, 16, 16, 4, 1).json());
  job.add_layer(R"({"type": "flatten"})").add_layer(R"({"type": "linear", "units": 128})");
  job.add_layer(R"({"type": "noting"})").add_layer(R"({"type": "linear", "units": 4})");
  job.set("model.loss", "cross_entropy").set("train.steps", 3).set("train.batch_size", 64);
  job.set("train.optimizer", R"({"type": "sgd", "lr": 0.1})").run(folder / "run");
  return troupe::internal::contents_of(folder / "run" / "model.safetensors");
}

std::atomic<int> cpus_of_worker = 0;

/// Passes its input on, and notes on how many CPUs it may run.
class noting_layer final : public troupe::layer {
 public:
  shape output_shape() const override { return {128}; }

  void forward(const pass& rows) override {
    cpu_set_t allowed;
    ::sched_getaffinity(0, sizeof allowed, &allowed);
    cpus_of_worker = CPU_COUNT(&allowed);
    std::ranges::copy(rows.inputs[0], rows.output.begin());
  }

  void backward(const pass&, const gradients& of) override {
    std::ranges::transform(of.output, of.inputs[0], of.inputs[0].begin(), std::plus());
  }
};

class host_openmp : public testing::Test {
 protected:
  static void SetUpTestSuite() {
    troupe::register_layer("noting", [](troupe::option_reader&, const auto&) {
      return std::make_unique<noting_layer>();
    });
  }

  /// libgomp reads its variables as a program starts, so `check` runs in a new one.
  static void expect_with(const char* variable, const char* value, bool (*check)()) {
    GTEST_FLAG_SET(death_test_style, "threadsafe");
    ::setenv(variable, value, 1);
    EXPECT_EXIT(std::_Exit(check() ? 0 : 1), testing::ExitedWithCode(0), "");
    ::unsetenv(variable);
  }
};

TEST_F(host_openmp, a_thread_limit_below_the_job_is_refused) {
  expect_with("OMP_THREAD_LIMIT", "1", [] {
    const std::string said = troupe::internal::error_from(model_of_two_threads);
    return said.find("OMP_THREAD_LIMIT=2") != std::string::npos && !HasFailure();
  });
}

TEST_F(host_openmp, workers_are_not_bound_to_the_first_place) {
  expect_with("OMP_PROC_BIND", "true", [] {
    model_of_two_threads();
    return cpus_of_worker == omp_get_num_procs();
  });
}

TEST_F(host_openmp, a_job_inside_a_parallel_region_gives_the_same_model) {
  std::string nested;
#pragma omp parallel num_threads(2) default(none) shared(nested)
#pragma omp single
  nested = model_of_two_threads();
  EXPECT_TRUE(nested == model_of_two_threads());
}

}  // namespace
