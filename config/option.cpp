#include "config/option.hpp"

#include <algorithm>
#include <utility>

namespace troupe::internal {
namespace {

std::optional<std::string> first_text(std::optional<std::string_view> one,
                                      std::optional<std::string_view> other) {
  if (!one && !other)
    return std::nullopt;
  return std::string(one ? *one : *other);
}

template <class Option>
auto read_if_present(const Option& declared, section& from) {
  return from.has(declared) ? std::optional{declared.read(from)} : std::nullopt;
}

}  // namespace

bool boolean_option::read(section& from, std::optional<bool> otherwise) const {
  return from.boolean(key, otherwise ? otherwise : fallback);
}

std::optional<bool> boolean_option::find(section& from) const {
  return read_if_present(*this, from);
}

std::int64_t integer_option::read(section& from, std::optional<std::int64_t> otherwise) const {
  return from.integer(key, allowed, otherwise ? otherwise : fallback);
}

std::optional<std::int64_t> integer_option::find(section& from) const {
  return read_if_present(*this, from);
}

double number_option::read(section& from, std::optional<double> otherwise) const {
  return from.number(key, allowed, otherwise ? otherwise : fallback);
}

std::optional<double> number_option::find(section& from) const {
  return read_if_present(*this, from);
}

std::string text_option::read(section& from, std::optional<std::string_view> otherwise) const {
  return from.text(key, first_text(otherwise, fallback));
}

std::optional<std::string> text_option::find(section& from) const {
  return read_if_present(*this, from);
}

std::string choice_option::read(section& from, std::optional<std::string_view> otherwise) const {
  return from.choice(key, {choices.begin(), choices.size()}, first_text(otherwise, fallback));
}

std::optional<std::string> choice_option::find(section& from) const {
  return read_if_present(*this, from);
}

std::size_t choice_option::place_of(std::string_view name) const {
  return std::find(choices.begin(), choices.end(), name) - choices.begin();
}

std::vector<std::int64_t> integers_option::read(
    section& from, std::optional<std::vector<std::int64_t>> otherwise) const {
  if (!otherwise && fallback)
    otherwise.emplace(length, *fallback);
  return from.integers(key, length > 0 ? length : from.items(key).size(), allowed,
                       std::move(otherwise));
}

std::vector<double> numbers_option::read(section& from) const {
  return from.numbers(key, fallback.size(), allowed,
                      std::vector<double>(fallback.begin(), fallback.end()));
}

std::vector<double> numbers_option::read(section& from, std::size_t length) const {
  return from.numbers(key, length, allowed);
}

}  // namespace troupe::internal
