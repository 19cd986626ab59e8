#pragma once

#include <memory>
#include <string>
#include <vector>

#include "learning/data/columns/table_reader.hpp"
#include "learning/scoring/saved_model.hpp"

namespace troupe::internal {

/// Turns typed columns in memory into batches for a `scorer` or an `embedder`, by the code that
/// reads files. It is made once and used for many calls, by one thread at a time.
class column_converter {
 public:
  /// Refuses a model that was not trained on a table. `features` and `settings` are as in
  /// `stream_options`. `saved` must outlive it.
  explicit column_converter(const saved_model& saved, const std::vector<std::string>& features = {},
                            section settings = {});
  ~column_converter();

  /// Those that it reads, in the order in which `append` takes them. It ignores any after those.
  const std::vector<wanted_column>& columns() const;

  /// Adds every row of `cells` to `out`, which has the graph's `wanted_features` and was cleared
  /// for the model's sources. A bad row gets weight 0 and spoils no other. Returns those rows'
  /// problems, ascending and numbered from 0 within `cells`, with its own `problems` among them.
  /// A problem's `column` is the name in `columns`.
  std::vector<row_problem> append(const column_batch& cells, batch& out);

 private:
  struct state;
  std::unique_ptr<state> state_;
};

}  // namespace troupe::internal
