#pragma once

#include <cstdlib>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "config/job.hpp"
#include "tests/support/scratch.hpp"

namespace troupe::internal {

/// Sets an environment variable, or unsets it for null, until the end of the scope.
class scoped_variable {
 public:
  scoped_variable(const char* name, const char* value) : name_(name) {
    if (const char* before = std::getenv(name))
      before_ = before;
    set(value);
  }
  scoped_variable(const scoped_variable&) = delete;
  scoped_variable& operator=(const scoped_variable&) = delete;
  ~scoped_variable() { set(before_ ? before_->c_str() : nullptr); }

  void set(const char* value) const {
    if (value != nullptr)
      setenv(name_, value, 1);
    else
      unsetenv(name_);
  }

 private:
  const char* name_;
  std::optional<std::string> before_;
};

/// Keeps the caller's own cluster variables away from a test.
struct clean_environment : testing::Test {
  scoped_variable tracker{"TROUPE_TRACKER", nullptr};
  scoped_variable tls{"TROUPE_TLS", nullptr};
  scoped_variable insecure{"TROUPE_INSECURE", nullptr};
};

constexpr std::string_view small_job = R"({
  "data": {"format": "idx", "train": {"images": "images.gz", "labels": "labels.gz"}},
  "model": {"layers": [{"type": "flatten"}, {"type": "linear", "units": 10}], "loss": "mse"},
  "train": {"epochs": 2, "batch_size": 8, "optimizer": {"type": "sgd", "lr": 0.1}}
})";

/// `small_job` as if it were in /jobs, after these `--set` arguments.
inline job job_with(std::vector<std::string> settings) {
  return parse_job(small_job, "/jobs", {.settings = std::move(settings)});
}

/// The message with which `job_with` refuses these settings.
inline std::string refusal_of(const std::vector<std::string>& settings) {
  return error_from([&] { job_with(settings); });
}

}  // namespace troupe::internal
