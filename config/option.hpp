#pragma once

// The keys of a job file, as constants. The file that reads a key declares it once, with its
// description, bounds and default. It reads the key through that declaration, and the JSON Schema
// is made from the same one:
//
//     namespace dropout_keys {
//     constexpr number_option p{"p", "The probability of 0.", {0, 1}, 0.5};
//     }
//     const double probability = dropout_keys::p.read(options);
//
// A key is required unless its declaration ends in a default or in `optional_key`. Declarations
// refer to each other by address and are complete before any code runs, so one that other files
// need is `extern const` in a header and `constinit const` in its source file.
// `nested_option.hpp` adds lists and objects, and `part.hpp` the keys that name a layer or the
// like.

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <functional>
#include <initializer_list>
#include <optional>
#include <string>
#include <string_view>
#include <type_traits>
#include <vector>

#include "config/section.hpp"
#include "config/short_list.hpp"

namespace troupe::internal {

enum class presence : std::uint8_t { required, optional };

/// For a key that may be absent and has no fixed default.
constexpr presence optional_key = presence::optional;

/// What the absence of a key means: an error, a default, or whatever its reader makes of it.
template <class Value>
struct if_absent {
  constexpr if_absent(presence given = presence::required) : need(given) {}

  template <class Given>
  requires std::is_convertible_v<const Given&, Value>
  constexpr if_absent(const Given& given) : need(presence::optional), value(given) {}

  presence need;
  std::optional<Value> value;
};

using name_list = short_list<std::string_view, 8>;

/// Which derived class an `option` is.
enum class option_kind : std::uint8_t {
  boolean,
  integer,
  number,
  text,
  choice,
  time,
  size,
  path,
  integers,
  numbers,
  list,
  either,
  object,
  map,
  group,
  selector,
  deferred,
};

/// What all declarations have. The key is empty for the elements of a list.
struct option {
  option_kind kind;
  std::string_view key;
  /// One or two sentences for the user.
  std::string_view description;
  presence need = presence::required;
  /// See `shared_as`.
  std::string_view definition;

  /// So that it can be given to `section::has`, `child`, `refuse` and the like.
  constexpr operator std::string_view() const { return key; }
};

/// Declarations, which must outlive the list.
struct option_list : short_list<const option*, 32> {
  constexpr option_list() = default;
  constexpr option_list(std::initializer_list<std::reference_wrapper<const option>> given) {
    for (const option& each : given)
      push_back(&each);
  }
};

// In the classes for single values, `read` gives the value or the default, and refuses the absence
// of a key that has none. Its second argument is a default that only the reader can know. `find`
// gives nothing for an absent key.

struct boolean_option : option {
  constexpr boolean_option(std::string_view name, std::string_view about,
                           if_absent<bool> absent = {})
      : option{option_kind::boolean, name, about, absent.need, {}}, fallback(absent.value) {}

  bool read(section& from, std::optional<bool> otherwise = {}) const;
  std::optional<bool> find(section& from) const;

  std::optional<bool> fallback;
};

struct integer_option : option {
  constexpr integer_option(std::string_view name, std::string_view about,
                           bounds<std::int64_t> range, if_absent<std::int64_t> absent = {})
      : option{option_kind::integer, name, about, absent.need, {}},
        allowed(range),
        fallback(absent.value) {}

  std::int64_t read(section& from, std::optional<std::int64_t> otherwise = {}) const;
  std::optional<std::int64_t> find(section& from) const;

  bounds<std::int64_t> allowed;
  std::optional<std::int64_t> fallback;
};

/// An end of a range that is not allowed itself. The reader refuses it, and says why.
enum class open_end : std::uint8_t { none, least, most };

struct number_option : option {
  constexpr number_option(std::string_view name, std::string_view about, bounds<double> range,
                          if_absent<double> absent = {}, open_end end = open_end::none)
      : option{option_kind::number, name, about, absent.need, {}},
        allowed(range),
        fallback(absent.value),
        excluded(end) {}

  double read(section& from, std::optional<double> otherwise = {}) const;
  std::optional<double> find(section& from) const;

  bounds<double> allowed;
  std::optional<double> fallback;
  open_end excluded;
};

/// What the schema says of a text. Its reader checks the text itself.
struct text_form {
  /// A regular expression.
  std::string_view pattern;
  name_list examples;
  /// In place of `examples`, for those that a registry has.
  std::vector<std::string_view> (*names)() = nullptr;
};

struct text_option : option {
  constexpr text_option(std::string_view name, std::string_view about,
                        if_absent<std::string_view> absent = {}, const text_form& shown = {})
      : option{option_kind::text, name, about, absent.need, {}},
        fallback(absent.value),
        form(shown) {}

  std::string read(section& from, std::optional<std::string_view> otherwise = {}) const;
  std::optional<std::string> find(section& from) const;

  std::optional<std::string_view> fallback;
  text_form form;
};

struct choice_option : option {
  constexpr choice_option(std::string_view name, std::string_view about, const name_list& names,
                          if_absent<std::string_view> absent = {})
      : option{option_kind::choice, name, about, absent.need, {}},
        choices(names),
        fallback(absent.value) {}

  std::string read(section& from, std::optional<std::string_view> otherwise = {}) const;
  std::optional<std::string> find(section& from) const;

  /// The value's place among the choices, as an index or as an enumeration in the same order.
  template <class Place>
  Place read_as(section& from, std::optional<std::string_view> otherwise = {}) const {
    return static_cast<Place>(place_of(read(from, otherwise)));
  }

  name_list choices;
  std::optional<std::string_view> fallback;

 private:
  std::size_t place_of(std::string_view name) const;
};

/// A positive duration.
struct duration_option : option {
  constexpr duration_option(std::string_view name, std::string_view about,
                            if_absent<duration> absent = {})
      : option{option_kind::time, name, about, absent.need, {}}, fallback(absent.value) {}

  duration read(section& from) const { return from.time(key, fallback); }

  std::optional<duration> fallback;
};

/// A positive count of bytes.
struct size_option : option {
  constexpr size_option(std::string_view name, std::string_view about,
                        presence given = presence::required)
      : option{option_kind::size, name, about, given, {}} {}

  std::uint64_t read(section& from) const { return from.size(key); }
};

struct path_option : option {
  constexpr path_option(std::string_view name, std::string_view about,
                        presence given = presence::required)
      : option{option_kind::path, name, about, given, {}} {}

  std::filesystem::path read(section& from) const { return from.file(key); }
};

/// A list of `length` integers, or one that stands for all. With a length of 0, any but none.
struct integers_option : option {
  constexpr integers_option(std::string_view name, std::string_view about, std::size_t count,
                            bounds<std::int64_t> range, if_absent<std::int64_t> absent = {})
      : option{option_kind::integers, name, about, absent.need, {}},
        length(count),
        allowed(range),
        fallback(absent.value) {}

  std::vector<std::int64_t> read(section& from,
                                 std::optional<std::vector<std::int64_t>> otherwise = {}) const;

  std::size_t length;
  bounds<std::int64_t> allowed;
  std::optional<std::int64_t> fallback;
};

/// A list of as many numbers as the default has. Without a default the key is optional, and its
/// reader gives the length.
struct numbers_option : option {
  constexpr numbers_option(std::string_view name, std::string_view about, bounds<double> range,
                           const short_list<double, 4>& absent = {}, open_end end = open_end::none)
      : option{option_kind::numbers, name, about, optional_key, {}},
        allowed(range),
        fallback(absent),
        excluded(end) {}

  std::vector<double> read(section& from) const;
  std::vector<double> read(section& from, std::size_t length) const;

  bounds<double> allowed;
  short_list<double, 4> fallback;
  open_end excluded;
};

/// The same form of value under another key.
template <class Option>
constexpr Option with_key(std::string_view key, std::string_view description, Option declared,
                          presence need = presence::required) {
  declared.key = key;
  declared.description = description;
  declared.need = need;
  return declared;
}

/// The same key with another default.
template <class Option>
constexpr Option with_default(Option declared,
                              typename decltype(Option::fallback)::value_type fallback) {
  declared.fallback = decltype(Option::fallback)(fallback);
  declared.need = optional_key;
  return declared;
}

/// The schema holds this form once, under `name`, and refers to it wherever it is used. That keeps
/// it short, and lets a form contain itself.
template <class Option>
constexpr Option shared_as(std::string_view name, Option declared) {
  declared.definition = name;
  return declared;
}

}  // namespace troupe::internal
