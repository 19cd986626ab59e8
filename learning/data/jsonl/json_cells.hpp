#pragma once

#include <cstddef>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "learning/data/columns/typed_column.hpp"

namespace troupe::internal {

inline constexpr int most_json_nesting = 64;

/// Why a line is no row.
struct json_problem {
  /// The place among the wanted columns of the one at fault, if any is.
  std::optional<std::size_t> column;
  std::string reason;
};

/// Collects the cells of some columns from lines that each hold a JSON object. All values are given
/// as text, so that numbers keep their digits and a column may mix them with strings.
class json_cells {
 public:
  /// Names are compared by `fold_name`. A dot leads into an object, or into a list of objects.
  explicit json_cells(std::span<const std::string> wanted);
  ~json_cells();

  /// Adds a row. If there is a problem, all its cells are null.
  std::optional<json_problem> add(std::string_view line);

  /// The same for a row that has no file around it to show a misspelt key. It must have every
  /// column, if only as null, and be JSON also where it is not read. If there is a problem, it is
  /// not added.
  std::optional<json_problem> add_whole(std::string_view object);

  /// From now on `add_whole` adds this context's cells to each row. An empty text is no context.
  std::optional<json_problem> share(std::string_view object);

  /// Fills one empty column for each wanted one, and begins anew. The texts last until the next
  /// call.
  void take(std::span<typed_column> out);

  /// Whether any line so far has had that column, even as null.
  bool has_seen(std::size_t wanted) const;

  /// The keys of the last line's outermost object, and `with_fields` the paths within them too.
  /// Kept only after `keep_keys`.
  const std::vector<std::string>& keys() const;
  void keep_keys(bool with_fields);

 private:
  class parser;
  std::unique_ptr<parser> parser_;
};

}  // namespace troupe::internal
