#include "learning/net/graph/ties.hpp"

#include <algorithm>
#include <map>

#include "config/names.hpp"

namespace troupe::internal {
namespace {

/// Tied tensors too.
using tensors_by_name = std::map<std::string_view, const parameter*>;

void check_tie(const tied_tensor& tie, const tensors_by_name& tensors) {
  const parameter& declared = tie.declared;
  const auto found = tensors.find(declared.settings.share_from);
  if (found == tensors.end()) {
    std::vector<std::string_view> names;
    for (const auto& entry : tensors) {
      if (entry.first != declared.name)
        names.push_back(entry.first);
    }
    throw tie.options.refuse(
        "share_from",
        fmt::format("no layer has a dense tensor \"{}\"; {}", excerpt(declared.settings.share_from),
                    suggest_name(declared.settings.share_from, names)));
  }
  const parameter& shared = *found->second;
  if (shared.averaging || declared.averaging) {
    throw tie.options.refuse("share_from",
                             fmt::format("{} is a running statistic, which cannot be shared",
                                         shared.averaging ? shared.name : declared.name));
  }
  const shape reversed(shared.dimensions.rbegin(), shared.dimensions.rend());
  const bool transposed = declared.settings.transposed;
  if ((transposed ? reversed : shared.dimensions) == declared.dimensions)
    return;
  const bool fits_otherwise = (transposed ? shared.dimensions : reversed) == declared.dimensions;
  throw tie.options.refuse(
      "share_from",
      fmt::format("{} has shape {}, but {}{} has {}; {}", declared.name,
                  format_shape(declared.dimensions), shared.name, transposed ? " transposed" : "",
                  format_shape(transposed ? reversed : shared.dimensions),
                  fits_otherwise && reversed.size() == 2
                      ? fmt::format("set \"transpose\" to {}", !transposed)
                      : "give the layers matching sizes"));
}

parameter_use follow_chain(const tied_tensor& tie, const tensors_by_name& tensors,
                           const graph& model) {
  std::vector<std::string_view> chain;
  bool transposed = false;
  const parameter* tensor = &tie.declared;
  for (; !tensor->settings.share_from.empty(); tensor = tensors.at(tensor->settings.share_from)) {
    if (std::ranges::count(chain, tensor->name) > 0) {
      throw tie.options.refuse(
          "share_from",
          fmt::format("the sharing forms a cycle: {}, {}; let one of them keep its own",
                      fmt::join(chain, ", "), tensor->name));
    }
    chain.push_back(tensor->name);
    transposed = transposed != tensor->settings.transposed;
  }
  return {static_cast<std::size_t>(tensor - model.parameters.data()), transposed};
}

}  // namespace

void tie_parameters(std::span<const tied_tensor> ties, graph& model) {
  tensors_by_name tensors;
  for (const parameter& owned : model.parameters)
    tensors[owned.name] = &owned;
  for (const tied_tensor& tie : ties)
    tensors[tie.declared.name] = &tie.declared;
  for (const tied_tensor& tie : ties)
    check_tie(tie, tensors);
  for (const tied_tensor& tie : ties)
    model.layers[tie.declared.layer].uses[tie.use] = follow_chain(tie, tensors, model);
}

}  // namespace troupe::internal
