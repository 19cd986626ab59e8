#pragma once

#include <limits>

#include "config/nested_option.hpp"

/// The keys that `process_mesh::from_json` reads.
namespace troupe::internal::mesh_keys {

inline constexpr std::int64_t most_places = std::int64_t{1} << 20U;

inline constexpr integer_option axis_length{"", "", {1, most_places}};
inline constexpr list_option shape{"shape",
                                   "The length of each axis. Workers fill it in row-major order.",
                                   axis_length, optional_key};

inline constexpr integer_option id{"", "", {0, std::numeric_limits<int>::max()}};
inline constexpr deferred_option inner_ids{"mesh_ids", ""};
inline constexpr either_option id_or_list{"", "", {id, inner_ids}};
inline constexpr auto nested_ids = shared_as(inner_ids, list_option{"", "", id_or_list});
inline constexpr auto ids = with_key("ids", "The workers' numbers, as a list or a list of lists.",
                                     nested_ids, optional_key);

inline constexpr std::string_view axes = "axes";

}  // namespace troupe::internal::mesh_keys
