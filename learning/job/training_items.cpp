#include "learning/job/training_items.hpp"

#include <string>

#include "config/names.hpp"
#include "learning/net/graph/towers.hpp"
#include "learning/net/losses/item_counts.hpp"

namespace troupe::internal {

std::shared_ptr<const item_counts> count_training_items(const job& spec, job_data& data,
                                                        const graph& model) {
  const std::optional<tower_pair> towers = towers_of(model);
  if (!towers)
    return nullptr;
  if (section options = spec.data; options.has("label")) {
    throw options.refuse("label",
                         "a two-tower model takes every row for a positive pair, and reads no "
                         "label; remove this key, or give a column of 0 and 1 as data.weight, "
                         "which leaves out the rows with 0");
  }
  if (spec.train.batch_size < 2)
    throw bad_input(
        "train.batch_size: a two-tower model learns from the other items of each "
        "batch, so give at least 2, and better some hundreds");
  auto counts = std::make_shared<item_counts>(*data.train, towers->item_id);
  const std::string id =
      excerpt(model.sources[towers->item_id.source].parts[towers->item_id.field].feature);
  if (counts->distinct() < 2) {
    throw bad_input(
        "data.train: its rows have {} by the feature \"{}\", and a two-tower model needs at least "
        "2 to tell apart; check that this feature is the item's id",
        count_of(counts->distinct(), "item"), id);
  }
  data.notes.push_back(fmt::format("the training rows have {} items, by the feature \"{}\"",
                                   counts->distinct(), id));
  return counts;
}

}  // namespace troupe::internal
