#include <troupe/option_reader.hpp>

#include "config/section.hpp"

namespace troupe {

bool option_reader::has(std::string_view key) {
  return object_.has(key);
}

bool option_reader::boolean(std::string_view key, std::optional<bool> fallback) {
  return object_.boolean(key, fallback);
}

std::int64_t option_reader::integer(std::string_view key, range<std::int64_t> allowed,
                                    std::optional<std::int64_t> fallback) {
  return object_.integer(key, {allowed.least, allowed.most}, fallback);
}

double option_reader::number(std::string_view key, range<double> allowed,
                             std::optional<double> fallback) {
  return object_.number(key, {allowed.least, allowed.most}, fallback);
}

std::string option_reader::text(std::string_view key, std::optional<std::string> fallback) {
  return object_.text(key, std::move(fallback));
}

std::string option_reader::choice(std::string_view key, const std::vector<std::string_view>& names,
                                  std::optional<std::string> fallback) {
  return object_.choice(key, names, std::move(fallback));
}

std::vector<std::int64_t> option_reader::integers(
    std::string_view key, std::size_t count, range<std::int64_t> allowed,
    std::optional<std::vector<std::int64_t>> fallback) {
  return object_.integers(key, count, {allowed.least, allowed.most}, std::move(fallback));
}

std::vector<double> option_reader::numbers(std::string_view key, std::size_t count,
                                           range<double> allowed,
                                           std::optional<std::vector<double>> fallback) {
  return object_.numbers(key, count, {allowed.least, allowed.most}, std::move(fallback));
}

error option_reader::refuse(std::string_view key, std::string_view reason) const {
  return object_.refuse(key, reason);
}

}  // namespace troupe
