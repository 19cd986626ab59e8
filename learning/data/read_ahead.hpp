#pragma once

#include <filesystem>
#include <memory>
#include <vector>

#include "learning/data/preprocessor.hpp"

namespace troupe::internal {

/// As `preprocessor::open`, but another thread reads each batch while the caller works on the one
/// before, if all the files are regular. The caller must ask for the same count of rows and the
/// same features each time. An error is thrown when its batch is asked for, and
/// `stream_options::note` and `knows_key` are called on that other thread.
std::unique_ptr<row_stream> open_reading_ahead(const preprocessor& format,
                                               const std::vector<std::filesystem::path>& files,
                                               stream_options options);

/// The same for any stream that never waits for a writer.
std::unique_ptr<row_stream> read_ahead(std::unique_ptr<row_stream> stream);

}  // namespace troupe::internal
