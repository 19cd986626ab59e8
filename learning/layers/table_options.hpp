#pragma once

// What the layers with a sparse table have in common.

#include "learning/layers/layer.hpp"
#include "learning/tables/table_settings.hpp"

namespace troupe::internal {

/// The most values in one row of a table.
constexpr std::int64_t most_table_dim = 4096;

inline constexpr number_option init_std_option{
    "init_std", "The deviation of a row's first values.", {0, 1e30}, 0.01};

/// A graph reads it, since it concerns several layers.
inline constexpr text_option table_name_option{
    "table",
    "The name of its table, which layers that give the same one share. By default the layer's "
    "name, or for the embedding of a feature with keys_of, that feature's table.",
    optional_key};

/// As `only_input`, where that must be a source of keys.
const layer_input& only_keys(const section& options, std::span<const layer_input> inputs);

/// `init_std` is `init_std_option`, perhaps with another default. It belongs among the layer's
/// `training_options`.
layer_table read_table(section& options, std::size_t dim, const number_option& init_std);

}  // namespace troupe::internal
