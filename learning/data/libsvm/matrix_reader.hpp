#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>

#include "learning/data/text/row_format.hpp"

namespace troupe::internal {

/// Reads a sparse matrix as the lines of LIBSVM that it stands for. It is the table of `purpose`,
/// or else a stored one, with the lists `indices` and `values`, and perhaps `label` and `weight`.
/// `shift` is added to each index.
std::unique_ptr<row_reader> make_matrix_reader(const std::filesystem::path& file,
                                               std::uint64_t shift, const cell_rules& cells,
                                               const label_map& labels,
                                               const reading_purpose& purpose);

}  // namespace troupe::internal
