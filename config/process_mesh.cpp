#include "include/troupe/process_mesh.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <numeric>
#include <set>
#include <span>
#include <utility>

#include "config/json_values.hpp"
#include "config/mesh_keys.hpp"
#include "config/names.hpp"

namespace troupe {
namespace {

using internal::bad_input;
using internal::json;
namespace mesh_keys = internal::mesh_keys;

constexpr std::size_t most_mesh_ids = mesh_keys::most_places;

std::size_t count_places(const std::vector<std::size_t>& shape) {
  std::size_t count = shape.empty() ? 0 : 1;
  for (const std::size_t length : shape)
    count = std::min(count * std::min(length, most_mesh_ids + 1), most_mesh_ids + 1);
  if (count == 0 || count > most_mesh_ids)
    throw bad_input("mesh: the shape [{}] must have from 1 to {} places", fmt::join(shape, ", "),
                    most_mesh_ids);
  return count;
}

template <class Value>
std::optional<Value> find_repeat(std::vector<Value> values) {
  std::sort(values.begin(), values.end());
  const auto repeat = std::adjacent_find(values.begin(), values.end());
  return repeat == values.end() ? std::nullopt : std::optional{*repeat};
}

bool holds_all(const process_mesh& outer, const process_mesh& inner) {
  const std::set<int> held(outer.ids().begin(), outer.ids().end());
  return std::all_of(inner.ids().begin(), inner.ids().end(),
                     [&](int id) { return held.contains(id); });
}

/// Adds the ids of nested lists, which must have `shape`.
void flatten_ids(const json& nested, std::span<const std::size_t> shape, const std::string& path,
                 std::vector<int>& ids) {
  if (shape.empty()) {
    ids.push_back(static_cast<int>(internal::as_integer(nested, path, mesh_keys::id.allowed)));
    return;
  }
  if (!nested.is_array() || nested.size() != shape.front())
    throw internal::mismatch(nested, path,
                             fmt::format("a list of {}, like the first", shape.front()));
  for (std::size_t index = 0; index < nested.size(); ++index)
    flatten_ids(nested[index], shape.subspan(1), fmt::format("{}[{}]", path, index), ids);
}

process_mesh from_nested_ids(const json& nested, std::vector<std::string> axes) {
  if (!nested.is_array())
    throw internal::mismatch(nested, "mesh.ids", "a list");
  std::vector<std::size_t> shape;
  for (const json* first = &nested; first != nullptr && first->is_array();
       first = first->empty() ? nullptr : &first->front())
    shape.push_back(first->size());
  std::vector<int> ids;
  flatten_ids(nested, shape, "mesh.ids", ids);
  return {std::move(shape), std::move(ids), std::move(axes)};
}

}  // namespace

process_mesh::process_mesh(std::vector<std::size_t> shape, std::vector<int> ids,
                           std::vector<std::string> axes)
    : shape_(std::move(shape)), ids_(std::move(ids)), axes_(std::move(axes)) {
  if (count_places(shape_) != ids_.size())
    throw bad_input("mesh: the shape [{}] has {} places, but there are {} ids",
                    fmt::join(shape_, ", "), count_places(shape_), ids_.size());
  if (const int least = *std::min_element(ids_.begin(), ids_.end()); least < 0)
    throw bad_input("mesh: the id {} is negative", least);
  if (const auto repeat = find_repeat(ids_))
    throw bad_input("mesh: the id {} is repeated", *repeat);
  if (axes_.empty()) {
    while (axes_.size() < shape_.size())
      axes_.push_back(fmt::format("d{}", axes_.size()));
  }
  if (axes_.size() != shape_.size())
    throw bad_input("mesh: {} names are given for {} axes", axes_.size(), shape_.size());
  if (!std::all_of(axes_.begin(), axes_.end(), internal::is_printable))
    throw bad_input("mesh: an axis's name must not be empty or hold control characters");
  if (const auto repeat = find_repeat(axes_))
    throw bad_input("mesh: two axes are named \"{}\"", internal::excerpt(*repeat));
}

process_mesh process_mesh::of_shape(std::vector<std::size_t> shape, std::vector<std::string> axes) {
  std::vector<int> ids(count_places(shape));
  std::iota(ids.begin(), ids.end(), 0);
  return {std::move(shape), std::move(ids), std::move(axes)};
}

process_mesh process_mesh::from_json(std::string_view text) {
  const json whole = internal::parse_json(text, "mesh", "mesh");
  internal::section options({whole, {}}, "mesh");
  std::vector<std::string> axes = options.texts(mesh_keys::axes, std::vector<std::string>{});
  const bool has_ids = options.has(mesh_keys::ids);
  const bool has_shape = options.has(mesh_keys::shape);
  options.finish();
  if (has_ids == has_shape)
    throw options.refuse("", R"(give either "shape" or "ids")");
  if (has_ids)
    return from_nested_ids(whole.at(mesh_keys::ids.key), std::move(axes));
  if (!options.holds_list(mesh_keys::shape))
    throw internal::mismatch(whole.at(mesh_keys::shape.key), "mesh.shape", "a list");
  std::vector<std::size_t> shape;
  for (internal::section& length : options.items(mesh_keys::shape))
    shape.push_back(mesh_keys::axis_length.read(length));
  return of_shape(std::move(shape), std::move(axes));
}

bool process_mesh::contains(int id) const {
  return std::find(ids_.begin(), ids_.end(), id) != ids_.end();
}

std::vector<std::size_t> process_mesh::coordinates(int id) const {
  auto place = static_cast<std::size_t>(std::find(ids_.begin(), ids_.end(), id) - ids_.begin());
  if (place == ids_.size())
    throw bad_input("mesh: it has no id {}", id);
  std::vector<std::size_t> result(shape_.size());
  for (std::size_t axis = shape_.size(); axis-- > 0; place /= shape_[axis])
    result[axis] = place % shape_[axis];
  return result;
}

std::size_t process_mesh::number_of(std::string_view axis) const {
  const auto found = std::find(axes_.begin(), axes_.end(), axis);
  if (found == axes_.end())
    throw bad_input("mesh: it has no axis \"{}\", only {}", internal::excerpt(axis),
                    fmt::join(axes_, ", "));
  return static_cast<std::size_t>(found - axes_.begin());
}

std::vector<std::vector<int>> process_mesh::groups(std::string_view axis) const {
  const std::size_t number = number_of(axis);
  const std::size_t length = shape_[number];
  std::size_t stride = 1;
  for (std::size_t later = number + 1; later < shape_.size(); ++later)
    stride *= shape_[later];
  std::vector<std::vector<int>> result(ids_.size() / length);
  for (std::size_t place = 0; place < ids_.size(); ++place)
    result[place / (stride * length) * stride + place % stride].push_back(ids_[place]);
  return result;
}

process_mesh process_mesh::sub_mesh(std::string_view axis, std::size_t index) const {
  const std::size_t number = number_of(axis);
  if (index >= shape_[number])
    throw bad_input("mesh: axis \"{}\" has length {}, so there is no index {}", axis,
                    shape_[number], index);
  std::vector<int> ids;
  for (const std::vector<int>& group : groups(axis))
    ids.push_back(group[index]);
  if (shape_.size() == 1)
    return {{1}, std::move(ids), axes_};
  std::vector<std::size_t> shape = shape_;
  std::vector<std::string> axes = axes_;
  shape.erase(shape.begin() + static_cast<std::ptrdiff_t>(number));
  axes.erase(axes.begin() + static_cast<std::ptrdiff_t>(number));
  return {std::move(shape), std::move(ids), std::move(axes)};
}

std::optional<process_mesh> process_mesh::compatible(
    const std::vector<std::optional<process_mesh>>& meshes) {
  const process_mesh* kept = nullptr;
  for (const std::optional<process_mesh>& next : meshes) {
    if (!next)
      continue;
    if (kept != nullptr && kept->ids_ == next->ids_)
      kept = next->shape_.size() > kept->shape_.size() ? &*next : kept;
    else if (kept == nullptr || holds_all(*next, *kept))
      kept = &*next;
    else if (!holds_all(*kept, *next))
      return std::nullopt;
  }
  return kept == nullptr ? std::nullopt : std::optional{*kept};
}

std::optional<process_mesh> process_mesh::merge(
    const std::vector<std::optional<process_mesh>>& meshes) {
  std::set<int> all;
  for (const std::optional<process_mesh>& next : meshes) {
    if (next)
      all.insert(next->ids_.begin(), next->ids_.end());
  }
  if (all.empty())
    return std::nullopt;
  return process_mesh({all.size()}, {all.begin(), all.end()});
}

}  // namespace troupe
