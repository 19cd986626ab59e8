#pragma once

// What the functions on tables, models and jobs take from their callers.

#include <string>
#include <string_view>
#include <vector>

#include "learning/data/arrow/imported_table.hpp"
#include "learning/scoring/row_input.hpp"
#include "library/c_api/guard.hpp"

struct troupe_table {
  troupe::internal::imported_table rows;
};

namespace troupe::internal {

/// Null is an empty object.
section read_call_options(const char* text);

/// Empty if the key is absent.
std::vector<std::string> read_call_texts(section& options, std::string_view key);

/// Takes each member of a JSON object as `--set data.KEY=VALUE`. Null has none.
section read_call_settings(const char* text);

/// Its streams end with `call_stopped` when they are asked to.
row_input input_of_call(const troupe_rows& rows);

}  // namespace troupe::internal
