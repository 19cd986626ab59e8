#pragma once

#include "config/mesh_keys.hpp"

/// The keys that say where a layer runs. The graph accepts them, and its partitioning reads them.
namespace troupe::internal::placement_keys {

inline constexpr choice_option partition{
    "partition",
    "features divides a linear or conv2d layer along the mesh's model axis.",
    {"batch", "features"},
    "batch"};

inline constexpr deferred_option whole_mesh{"mesh", ""};
inline constexpr either_option mesh{"mesh",
                                    "The workers that run it. By default those of its inputs.",
                                    {whole_mesh, mesh_keys::nested_ids},
                                    optional_key};

}  // namespace troupe::internal::placement_keys
