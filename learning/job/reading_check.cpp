#include "learning/job/reading_check.hpp"

#include <algorithm>
#include <iterator>
#include <map>
#include <optional>
#include <set>
#include <tuple>

#include "config/names.hpp"
#include "learning/net/graph/feature_names.hpp"
#include "learning/storage/model_file.hpp"

namespace troupe::internal {
namespace {

/// By the name of each layer with dense weights: the features that reach it through layers without.
std::map<std::string, std::string> features_by_layer(const graph& model) {
  std::vector<std::vector<std::string>> given;
  for (const source& offered : model.sources)
    std::ranges::transform(offered.parts, std::back_inserter(given.emplace_back()), key_owner);
  std::map<std::string, std::string> by_layer;
  for (const graph_layer& node : model.layers) {
    std::vector<std::string> read;
    for (const std::size_t input : node.input_numbers)
      read.insert(read.end(), given[input].begin(), given[input].end());
    if (!node.table && !node.uses.empty() && !read.empty())
      by_layer[node.name] = fmt::format("{}", fmt::join(read, ", "));
    const column_use use = node.traits.columns;
    const bool is_one_feature = node.table && model.sources[node.input_numbers.front()].is_feature;
    const bool pools = (use == column_use::sums || use == column_use::averages) && !is_one_feature;
    if (pools || (!node.table && !node.uses.empty() && use != column_use::normalises_each))
      read.clear();
    given.push_back(std::move(read));
  }
  return by_layer;
}

/// None if this program cannot build it, which does not keep it from using the weights.
std::optional<graph> stored_graph(const named_weights& from, const preprocessor& preprocessing) {
  const auto text = from.file.metadata().find("troupe.model");
  if (text == from.file.metadata().end())
    return std::nullopt;
  try {
    return read_graph(from.path.string(), text->second, preprocessing);
  } catch (const error&) {
    return std::nullopt;
  }
}

/// Of the layers that feed a head. Null if none has any.
const graph_layer* last_with_weights(const graph& model, const model_head& head) {
  for (std::set<std::size_t> open{head.layer}; !open.empty();) {
    const graph_layer& node = model.layers[open.extract(std::prev(open.end())).value()];
    if (node.table || !node.uses.empty())
      return &node;
    for (const std::size_t input : node.input_numbers) {
      if (input >= model.sources.size())
        open.insert(input - model.sources.size());
    }
  }
  return nullptr;
}

/// Follows each source through the layers, as far as the first weights that it reaches.
class reading_check {
 public:
  reading_check(const graph& model, const preprocessor& ours, const named_weights& from)
      : model_(model),
        ours_(ours),
        theirs_(load_preprocessor(preprocessing_of(from.file))),
        file_(from.path.string()) {
    for (const source& offered : theirs_->sources())
      their_sources_.emplace(source_id(offered), &offered);
    for (const source_place& place : model.places)
      differences_.push_back(difference_in(ours.sources()[place.index]));
    // Where layers name their features, the model gives the order, and not only the data.
    const std::optional<graph> before = stored_graph(from, *theirs_);
    if (before && !(before->wanted_features.empty() && model.wanted_features.empty())) {
      their_features_ = features_by_layer(*before);
      our_features_ = features_by_layer(model);
    }
  }

  /// `is_loaded` says whether the layer's weights come from this file.
  void add(const graph_layer& node, bool is_loaded) {
    std::string difference;
    for (const std::size_t input : node.input_numbers)
      difference = difference.empty() ? differences_[input] : difference;
    if (is_loaded && node.table)
      require_same_keys(node);
    // A table finds its rows by key, whatever the columns, but passes them on in their order.
    const bool depends_on_order = !node.table || keys_of(node).parts.empty();
    if (is_loaded && depends_on_order && !difference.empty())
      throw refuse(node, difference);
    if (is_loaded)
      require_same_features(node);
    const bool passes_on = node.table ? node.output.size() > 1 : node.uses.empty();
    differences_.push_back(passes_on ? difference : "");
  }

  /// For a head's last layer with weights, if they come from this file.
  void require_same_classes(const graph_layer& node, const task_label& label) const {
    const std::vector<task_label> earlier = theirs_->task_labels();
    const auto same = earlier.size() == 1
                          ? earlier.begin()
                          : std::ranges::find(earlier, label.name, &task_label::name);
    if (same == earlier.end())
      return;
    const std::vector<std::string>& before = same->classes;
    const std::vector<std::string>& now = label.classes;
    for (std::size_t number = 0; number < std::min(now.size(), before.size()); ++number) {
      if (now[number] != before[number] && std::ranges::count(before, now[number]) > 0) {
        throw refuse(node, fmt::format("its class {} was \"{}\", and is \"{}\" here", number,
                                       excerpt(before[number]), excerpt(now[number])));
      }
    }
  }

 private:
  using source_key = std::tuple<std::string, bool, source_kind>;

  static source_key source_id(const source& offered) {
    return {folded_feature(offered.name), offered.is_feature, offered.kind};
  }

  const source& keys_of(const graph_layer& node) const {
    return model_.sources[node.input_numbers.front()];
  }

  /// A bucket's keys, say, mean something else under other boundaries.
  void require_same_keys(const graph_layer& node) const {
    if (theirs_->describe_keys() != ours_.describe_keys()) {
      throw refuse(node,
                   fmt::format("its keys were made with {}, and are made with {} here",
                               excerpt(theirs_->describe_keys()), excerpt(ours_.describe_keys())));
    }
    std::set<std::string_view> read;
    for (const source_part& part : keys_of(node).parts)
      read.insert({part.feature, part.keys_of});
    for (const source& offered : ours_.sources()) {
      if (!offered.is_feature || !read.contains(offered.name))
        continue;
      if (const std::string difference = difference_in(offered); !difference.empty())
        throw refuse(node, difference);
    }
  }

  void require_same_features(const graph_layer& node) const {
    const auto then = their_features_.find(node.name);
    const auto now = our_features_.find(node.name);
    if (then != their_features_.end() && now != our_features_.end() &&
        then->second != now->second) {
      throw refuse(node, fmt::format("they read {}, and would read {} here", excerpt(then->second),
                                     excerpt(now->second)));
    }
  }

  std::string difference_in(const source& offered) const {
    const auto before = their_sources_.find(source_id(offered));
    if (before == their_sources_.end() || theirs_->name() != ours_.name())
      return {};
    const std::string then = theirs_->describe_source(*before->second);
    const std::string now = ours_.describe_source(offered);
    if (then == now)
      return {};
    return fmt::format("its {} {} was {}, and is {} here",
                       offered.is_feature ? "feature" : "source", excerpt(offered.name),
                       excerpt(then), excerpt(now));
  }

  error refuse(const graph_layer& node, std::string_view difference) const {
    return bad_input(
        "train.init_from: the weights of '{}' in {} do not fit this job's data: {}; read the data "
        "as that model did, or give the layer another name to start it afresh",
        node.name, file_, difference);
  }

  const graph& model_;
  const preprocessor& ours_;
  std::shared_ptr<const preprocessor> theirs_;
  std::string file_;
  std::map<source_key, const source*> their_sources_;
  std::map<std::string, std::string> their_features_;
  std::map<std::string, std::string> our_features_;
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
    for (const graph_layer& node : model.layers)
      check.add(node, initial.takes_from(file, node));
    const std::vector<task_label> labels = ours.task_labels();
    for (const model_head& head : model.heads) {
      const graph_layer* const last = last_with_weights(model, head);
      if (last != nullptr && initial.takes_from(file, *last))
        check.require_same_classes(*last, labels.at(head.label));
    }
  }
}

}  // namespace troupe::internal
