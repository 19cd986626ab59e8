#pragma once

// Declarations that only give a value's structure. Readers take the value apart with
// `section::child`, `items`, `texts`, `files` and `holds_text`, and read the pieces through their
// own declarations.

#include "config/option.hpp"

namespace troupe::internal {

struct list_form {
  /// Whether one element may stand for a list of one.
  bool or_single = false;
  bounds<std::int64_t> length{.least = 0};
  bool distinct = false;
  /// The default of a list of texts.
  name_list fallback;
};

struct list_option : option {
  constexpr list_option(std::string_view name, std::string_view about, const option& each,
                        presence given = presence::required, const list_form& shown = {})
      : option{option_kind::list, name, about, given, {}}, element(&each), form(shown) {}

  const option* element;
  list_form form;
};

/// Elements for lists, and forms for `either_option`.
inline constexpr text_option any_text{"", ""};
inline constexpr path_option any_path{"", ""};

/// A value in one of several forms. Its default is that of the first form that has one.
struct either_option : option {
  constexpr either_option(std::string_view name, std::string_view about, const option_list& any_of,
                          presence given = presence::required)
      : option{option_kind::either, name, about, given, {}}, forms(any_of) {}

  option_list forms;
};

/// An object with these keys and no others, but for those that a `selector_option` brings in.
struct object_option : option {
  constexpr object_option(std::string_view name, std::string_view about, const option_list& keys,
                          presence given = presence::required, const name_list& at_least_one = {})
      : option{option_kind::object, name, about, given, {}},
        members(keys),
        needs_one_of(at_least_one) {}

  option_list members;
  /// Optional keys that may not all be absent.
  name_list needs_one_of;
};

/// An object whose keys the user chooses.
struct map_option : option {
  constexpr map_option(std::string_view name, std::string_view about, const option& each,
                       presence given = presence::required, bool allows_empty = false)
      : option{option_kind::map, name, about, given, {}},
        value(&each),
        may_be_empty(allows_empty) {}

  const option* value;
  bool may_be_empty;
};

/// Keys that one file reads of an object that another declares. In a list of keys, it stands for
/// all of them.
struct option_group : option {
  constexpr option_group(std::initializer_list<std::reference_wrapper<const option>> keys)
      : option{option_kind::group, {}, {}, optional_key, {}}, members(keys) {}

  option_list members;
};

/// A key whose form another file declares, as the one that is `shared_as` this key. That file may
/// be one that this one cannot include.
struct deferred_option : option {
  constexpr deferred_option(std::string_view name, std::string_view about,
                            presence given = presence::required)
      : option{option_kind::deferred, name, about, given, name} {}
};

/// The declarations in `options`, with each group replaced by its members.
std::vector<const option*> without_groups(const option_list& options);

/// What `section::canonical` gives once those of `options` that have a default have been read from
/// an empty object.
std::string defaults_of(const option_list& options);

}  // namespace troupe::internal
