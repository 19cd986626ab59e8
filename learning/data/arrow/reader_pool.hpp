#pragma once

// Starting troupe-arrow-reader takes longer than reading a small file, so idle ones are kept.

#include <filesystem>
#include <memory>
#include <optional>

#include "learning/data/arrow/reader_process.hpp"

namespace troupe::internal {

/// TROUPE_ARROW_READER if that is set. Otherwise the first that is in the Python package, beside
/// this program, in the prefix that Troupe was built for, on the PATH, or where
/// troupe-install-arrow puts it.
std::optional<std::filesystem::path> find_arrow_reader();

/// Null if there is none. It may have been killed while it was idle.
std::unique_ptr<reader_process> take_idle_reader();

/// Takes one that owes no answer.
void keep_idle_reader(std::unique_ptr<reader_process> reader);

}  // namespace troupe::internal
