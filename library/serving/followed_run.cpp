#include "library/serving/followed_run.hpp"

#include "config/error.hpp"
#include "learning/storage/run_files.hpp"
#include "learning/storage/run_folder.hpp"
#include "learning/storage/run_label.hpp"
#include "learning/storage/summary.hpp"
#include "learning/store/any_path.hpp"

namespace troupe::internal {

followed_run::followed_run(const std::filesystem::path& model) {
  std::error_code absent;
  const std::filesystem::path place =
      is_s3(model) ? absolute_path(model) : std::filesystem::canonical(model, absent);
  if (absent)
    return;
  try {
    const auto standing = was_left_half_replaced(place) ? run_files::replaced_folder(place) : place;
    const auto label = read_run_label(standing);
    if (!label)
      return;
    const auto summary = read_summary(standing);
    folder = place;
    id = label->id;
    is_finished = summary && summary->status == "finished";
  } catch (const store_away&) {
    // It may have started over, for all that is known.
    throw;
  } catch (const error&) {
    // A model loads without its run's label.
  }
}

}  // namespace troupe::internal
