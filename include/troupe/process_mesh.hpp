#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <troupe/error.hpp>

namespace troupe {

/// An N-dimensional, row-major array of distinct ids, such as ranks, with a name for each axis.
/// Whatever is asked of it in vain throws `troupe::error`.
class process_mesh {
 public:
  /// Ids are 0 or more. Without names, the axes are `d0`, `d1` and so on.
  process_mesh(std::vector<std::size_t> shape, std::vector<int> ids,
               std::vector<std::string> axes = {});

  /// With the ids 0, 1, 2 and so on.
  static process_mesh of_shape(std::vector<std::size_t> shape, std::vector<std::string> axes = {});

  /// Reads `{"shape": [2, 3]}` or `{"ids": [[0, 1, 2], [3, 4, 5]]}`, either with `"axes"`.
  static process_mesh from_json(std::string_view text);

  const std::vector<std::size_t>& shape() const& { return shape_; }
  const std::vector<int>& ids() const& { return ids_; }
  const std::vector<std::string>& axes() const& { return axes_; }

  /// A temporary gives copies, so that a loop over `sub_mesh(...).ids()` is safe.
  std::vector<std::size_t> shape() const&& { return shape_; }
  std::vector<int> ids() const&& { return ids_; }
  std::vector<std::string> axes() const&& { return axes_; }

  bool contains(int id) const;
  std::vector<std::size_t> coordinates(int id) const;

  /// What lies at `index` along an axis, without that axis. A mesh of one axis keeps it.
  process_mesh sub_mesh(std::string_view axis, std::size_t index) const;

  /// Each list of ids that differ only in their place along the axis, in row-major order.
  std::vector<std::vector<int>> groups(std::string_view axis) const;

  /// Compares shape and ids, but not names.
  bool operator==(const process_mesh& other) const {
    return shape_ == other.shape_ && ids_ == other.ids_;
  }

  /// Folds from the left and skips absent meshes. Of two with the same sequence of ids it keeps the
  /// one with more axes, or else the left. Otherwise it keeps the one that holds all ids of the
  /// other, or the right if both do. None if neither does, or if all are absent.
  static std::optional<process_mesh> compatible(
      const std::vector<std::optional<process_mesh>>& meshes);

  /// All their ids, ascending, on one axis. None if all are absent.
  static std::optional<process_mesh> merge(const std::vector<std::optional<process_mesh>>& meshes);

 private:
  std::size_t number_of(std::string_view axis) const;

  std::vector<std::size_t> shape_;
  std::vector<int> ids_;
  std::vector<std::string> axes_;
};

}  // namespace troupe
