#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "config/nested_option.hpp"
#include "include/troupe/process_mesh.hpp"

namespace troupe::internal {

inline constexpr std::string_view data_axis = "data";
inline constexpr std::string_view model_axis = "model";

/// The form of `cluster.mesh` and of a layer's.
extern const object_option mesh_option;

/// `cluster.mesh`, which must hold each of a group's workers. One data axis if it is empty.
process_mesh read_cluster_mesh(const section& options, std::uint32_t workers);

/// A layer's own `mesh`, if it has one.
std::optional<process_mesh> read_layer_mesh(section& layer_options, std::uint32_t workers,
                                            bool is_partitioned);

/// The ranks at each data coordinate, in the order of the model axis.
std::vector<std::vector<int>> data_groups(const process_mesh& mesh);

bool has_model_axis(const process_mesh& mesh);

/// Such as `data 2 x model 2 of workers 0-3`.
std::string describe_mesh(const process_mesh& mesh);

/// Such as `0-3, 6`, in the order given.
std::string describe_ranks(std::span<const std::uint32_t> ranks);

}  // namespace troupe::internal
