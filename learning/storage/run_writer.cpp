#include "learning/storage/run_writer.hpp"

#include <fmt/format.h>

namespace troupe::internal {

void run_writer::publish(std::string_view name, std::string_view text) {
  publish(name, [text](const std::filesystem::path& staged) {
    file_writer out(staged);
    out.write(text);
    out.sync_and_close();
  });
}

error run_writer::all_damaged(std::span<const std::string> causes) {
  return failure("every checkpoint is damaged: {}; restore one, or start over with --fresh",
                 fmt::join(causes, "; "));
}

}  // namespace troupe::internal
