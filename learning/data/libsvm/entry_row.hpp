#pragma once

#include <span>

#include "learning/data/batch.hpp"
#include "learning/data/text/row_writer.hpp"

namespace troupe::internal {

/// Adds a good row to `out`, for which `writer` was made.
void write_entry_row(const label& name, float weight, std::span<const key_entry> entries,
                     bool keeps_content, row_writer& writer, extracted_rows& out);

}  // namespace troupe::internal
