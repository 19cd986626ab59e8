#pragma once

#include <cstdint>
#include <limits>
#include <optional>
#include <string>
#include <string_view>
#include <troupe/error.hpp>
#include <vector>

namespace troupe {

namespace internal {
class section;
}

/// The object in a job that names a registered layer, optimizer or worker algorithm.
///
/// Reading a key declares it, and any key that is not declared is refused with the nearest one that
/// is. A key without a fallback is required. Errors are `bad_input`, and begin with the key's path.
/// The values that are read become part of the job's identity. It lasts only for the maker's call.
class option_reader {
 public:
  /// The least and the most that a value may be.
  template <class Number>
  struct range {
    Number least = std::numeric_limits<Number>::lowest();
    Number most = std::numeric_limits<Number>::max();
  };

  explicit option_reader(internal::section& object) : object_(object) {}
  option_reader(const option_reader&) = delete;
  option_reader& operator=(const option_reader&) = delete;

  /// Declares `key`, and tells whether it is given.
  bool has(std::string_view key);

  bool boolean(std::string_view key, std::optional<bool> fallback = {});
  std::int64_t integer(std::string_view key, range<std::int64_t> allowed,
                       std::optional<std::int64_t> fallback = {});
  double number(std::string_view key, range<double> allowed, std::optional<double> fallback = {});
  std::string text(std::string_view key, std::optional<std::string> fallback = {});

  /// One of `names`.
  std::string choice(std::string_view key, const std::vector<std::string_view>& names,
                     std::optional<std::string> fallback = {});

  /// A list of `count` integers, or one integer that stands for all of them.
  std::vector<std::int64_t> integers(std::string_view key, std::size_t count,
                                     range<std::int64_t> allowed,
                                     std::optional<std::vector<std::int64_t>> fallback = {});

  /// A list of `count` numbers.
  std::vector<double> numbers(std::string_view key, std::size_t count, range<double> allowed,
                              std::optional<std::vector<double>> fallback = {});

  /// The error to throw for a rule of your own. An empty key blames the whole object.
  error refuse(std::string_view key, std::string_view reason) const;

 private:
  internal::section& object_;
};

}  // namespace troupe
