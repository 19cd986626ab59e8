#include "learning/job/reading_check.hpp"

#include <algorithm>

#include "config/names.hpp"
#include "learning/storage/model_file.hpp"

namespace troupe::internal {
namespace {

/// Follows each source through the layers, as far as the first weights that it reaches.
class reading_check {
 public:
  reading_check(const graph& model, const preprocessor& ours, const named_weights& from)
      : ours_(ours),
        theirs_(load_preprocessor(preprocessing_of(from.file))),
        file_(from.path.string()) {
    for (const source& offered : model.sources)
      differences_.push_back(difference_in(offered));
  }

  /// `is_loaded` says whether the layer's weights come from this file.
  void add(const graph_layer& node, bool is_loaded) {
    std::string difference;
    for (const std::size_t input : node.input_numbers)
      difference = difference.empty() ? differences_[input] : difference;
    if (is_loaded && node.table && theirs_->describe_keys() != ours_.describe_keys()) {
      throw refuse(node,
                   fmt::format("its keys were made with {}, and are made with {} here",
                               excerpt(theirs_->describe_keys()), excerpt(ours_.describe_keys())));
    }
    // A table finds its rows by key, whatever the columns, but passes them on in their order.
    const bool depends_on_order = !node.table || ours_.columns().empty();
    if (is_loaded && depends_on_order && !difference.empty())
      throw refuse(node, difference);
    const bool passes_on = node.table ? node.output.size() > 1 : node.uses.empty();
    differences_.push_back(passes_on ? difference : "");
  }

  /// For the last layer with weights, if they come from this file.
  void require_same_classes(const graph_layer& node) const {
    const std::vector<std::string>& before = theirs_->classes();
    const std::vector<std::string>& now = ours_.classes();
    for (std::size_t number = 0; number < std::min(now.size(), before.size()); ++number) {
      if (now[number] != before[number] && std::ranges::count(before, now[number]) > 0) {
        throw refuse(node, fmt::format("its class {} was \"{}\", and is \"{}\" here", number,
                                       excerpt(before[number]), excerpt(now[number])));
      }
    }
  }

 private:
  std::string difference_in(const source& offered) const {
    const auto before = std::ranges::find(theirs_->sources(), offered.name, &source::name);
    if (before == theirs_->sources().end() || theirs_->name() != ours_.name() ||
        theirs_->describe_source(*before) == ours_.describe_source(offered))
      return {};
    return fmt::format("its source {} was {}, and is {} here", offered.name,
                       excerpt(theirs_->describe_source(*before)),
                       excerpt(ours_.describe_source(offered)));
  }

  error refuse(const graph_layer& node, std::string_view difference) const {
    return bad_input(
        "train.init_from: the weights of '{}' in {} do not fit this job's data: {}; read the data "
        "as that model did, or give the layer another name to start it afresh",
        node.name, file_, difference);
  }

  const preprocessor& ours_;
  std::shared_ptr<const preprocessor> theirs_;
  std::string file_;
  /// For each source and then each layer: how what it gives is read otherwise now, if it is.
  std::vector<std::string> differences_;
};

}  // namespace

void require_read_alike(std::span<const named_weights> weights, const graph& model,
                        const starting_values& initial, const preprocessor& ours) {
  for (std::size_t file = 0; file < weights.size(); ++file) {
    if (preprocessing_of(weights[file].file).empty())
      continue;
    reading_check check(model, ours, weights[file]);
    const graph_layer* last_loaded = nullptr;
    for (const graph_layer& node : model.layers) {
      const bool is_loaded = initial.takes_from(file, node);
      check.add(node, is_loaded);
      if (node.table || !node.uses.empty())
        last_loaded = is_loaded ? &node : nullptr;
    }
    if (last_loaded != nullptr)
      check.require_same_classes(*last_loaded);
  }
}

}  // namespace troupe::internal
