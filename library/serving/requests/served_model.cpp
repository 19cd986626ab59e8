#include "library/serving/requests/served_model.hpp"

#include <utility>

#include "config/job.hpp"
#include "config/names.hpp"
#include "learning/base/unicode.hpp"
#include "library/serving/requests/input_converter.hpp"

namespace troupe::internal {
namespace {

serving_options checked_serving_options(serving_options options) {
  if (!is_printable(options.name) || !is_utf8(options.name) ||
      options.name.find('/') != std::string::npos)
    throw bad_input("--name: must be a part of a URL's path, with no / in it");
  return options;
}

}  // namespace

served_model::served_model(serving_options options)
    : options_(checked_serving_options(std::move(options))), saved_(options_.model) {
  // A wrong setting is to be refused now, and not at the first request.
  make_input_converter(*this);
  if (options_.items.empty())
    return;
  const std::string& id = retrieval_.emplace(saved_).item_column();
  if (id == "rank" || id == "score") {
    throw bad_input(
        "{}: the items' ids are in a column named \"{}\", which a recommendation has "
        "already; rename it, and train again",
        saved_.path.string(), id);
  }
  const stream_options reading{.settings = read_data_settings(options_.settings),
                               .note = options_.note};
  retrieval_->add_items(std::vector{options_.items}, reading);
  if (retrieval_->items().size() == 0)
    throw bad_input("{}: has no items to recommend", options_.items.string());
  if (!options_.excluded.empty())
    retrieval_->exclude(options_.excluded, reading, options_.excluded_by);
}

}  // namespace troupe::internal
