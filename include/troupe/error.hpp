#pragma once

#include <stdexcept>
#include <string>

namespace troupe {

/// Whose fault an error is. The values are the binary's exit statuses.
enum class error_kind {
  failure = 1,    ///< Something failed while running.
  bad_input = 2,  ///< The command line, the job file, the model file or the data is wrong.
};

/// The one exception type. Its text says what failed, where, and what to do.
class error : public std::runtime_error {
 public:
  error(error_kind kind, const std::string& message) : std::runtime_error(message), kind_(kind) {}

  error_kind kind() const noexcept { return kind_; }

 private:
  error_kind kind_;
};

}  // namespace troupe
