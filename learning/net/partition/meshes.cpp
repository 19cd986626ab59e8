#include "learning/net/partition/meshes.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "config/mesh_keys.hpp"
#include "config/names.hpp"
#include "learning/net/graph/placement_keys.hpp"

namespace troupe::internal {
namespace {

// Training gives a meaning to only two names. A program's own meshes may have any.
constexpr choice_option axis_option{"", "", {data_axis, model_axis}};
constexpr list_option axes_option{
    mesh_keys::axes,
    "data divides the batch, and model the features of partitioned layers.",
    axis_option,
    optional_key,
    {.or_single = true, .length = {.least = 1}}};

/// `path` ends in `mesh`, with which all of the mesh's own refusals begin.
process_mesh parse_mesh(const nlohmann::json& given, std::string_view path) {
  try {
    return process_mesh::from_json(given.dump());
  } catch (const error& cause) {
    throw bad_input("{}{}", path.substr(0, path.rfind("mesh")), cause.what());
  }
}

process_mesh read_mesh(const nlohmann::json& given, const std::string& path, std::uint32_t workers,
                       std::string_view only_axis) {
  process_mesh mesh = parse_mesh(given, path);
  if (const int last = std::ranges::max(mesh.ids()); static_cast<std::uint32_t>(last) >= workers) {
    throw bad_input(
        "{}: it names worker {}, but a group has {} workers, numbered from 0; change "
        "the mesh or cluster.workers",
        path, last, workers);
  }
  if (mesh.shape().size() > 2) {
    throw bad_input("{}: it has {} axes, but training knows only \"data\" and \"model\"", path,
                    mesh.shape().size());
  }
  if (!given.contains(mesh_keys::axes)) {
    std::vector<std::string> axes{std::string(only_axis)};
    if (mesh.shape().size() == 2)
      axes = {std::string(data_axis), std::string(model_axis)};
    return {mesh.shape(), mesh.ids(), axes};
  }
  for (const std::string& axis : mesh.axes()) {
    if (axis != data_axis && axis != model_axis) {
      throw bad_input(
          "{}.axes: unknown axis \"{}\"; \"data\" divides the batch, and \"model\" "
          "divides the features of partitioned layers",
          path, excerpt(axis));
    }
  }
  return mesh;
}

}  // namespace

constinit const object_option mesh_option{
    "mesh",
    "Workers in an array of one or two axes. Give either shape or ids.",
    {mesh_keys::shape, mesh_keys::ids, axes_option}};

process_mesh read_cluster_mesh(const section& options, std::uint32_t workers) {
  if (options.keys().empty())
    return process_mesh::of_shape({workers}, {std::string(data_axis)});
  const nlohmann::json given = nlohmann::json::parse(options.json_text());
  if (const std::size_t places = parse_mesh(given, options.path()).ids().size();
      places != workers) {
    throw options.refuse(
        "", fmt::format("it has {} places, but a group has {} workers, and it must hold each of "
                        "them; change the mesh or cluster.workers",
                        places, workers));
  }
  return read_mesh(given, options.path(), workers, data_axis);
}

std::optional<process_mesh> read_layer_mesh(section& layer_options, std::uint32_t workers,
                                            bool is_partitioned) {
  if (!layer_options.has(placement_keys::mesh))
    return std::nullopt;
  nlohmann::json given =
      nlohmann::json::parse(layer_options.json_text()).at(placement_keys::mesh.key);
  if (given.is_array())
    given = nlohmann::json{{mesh_keys::ids.key, given}};
  return read_mesh(given, layer_options.path_of(placement_keys::mesh), workers,
                   is_partitioned ? model_axis : data_axis);
}

bool has_model_axis(const process_mesh& mesh) {
  return std::ranges::count(mesh.axes(), model_axis) > 0;
}

std::vector<std::vector<int>> data_groups(const process_mesh& mesh) {
  if (has_model_axis(mesh))
    return mesh.groups(model_axis);
  std::vector<std::vector<int>> groups;
  for (const int rank : mesh.ids())
    groups.push_back({rank});
  return groups;
}

std::string describe_mesh(const process_mesh& mesh) {
  std::vector<std::string> axes;
  for (std::size_t index = 0; index < mesh.axes().size(); ++index)
    axes.push_back(fmt::format("{} {}", mesh.axes()[index], mesh.shape()[index]));
  const std::vector<std::uint32_t> ranks(mesh.ids().begin(), mesh.ids().end());
  return fmt::format("{} of worker{} {}", fmt::join(axes, " x "), ranks.size() > 1 ? "s" : "",
                     describe_ranks(ranks));
}

std::string describe_ranks(std::span<const std::uint32_t> ranks) {
  std::vector<std::string> runs;
  for (std::size_t first = 0, last = 0; first < ranks.size(); first = ++last) {
    while (last + 1 < ranks.size() && ranks[last + 1] == ranks[last] + 1)
      ++last;
    runs.push_back(first == last ? std::to_string(ranks[first])
                                 : fmt::format("{}-{}", ranks[first], ranks[last]));
  }
  return fmt::format("{}", fmt::join(runs, ", "));
}

}  // namespace troupe::internal
