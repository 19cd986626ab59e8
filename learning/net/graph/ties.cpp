#include "learning/net/graph/ties.hpp"

#include <algorithm>
#include <map>

#include "config/names.hpp"

namespace troupe::internal {
namespace {

/// Borrowed tensors too.
using tensors_by_name = std::map<std::string_view, const parameter*>;

void check_lender(const borrowed_tensor& borrower, const tensors_by_name& tensors) {
  const parameter& declared = borrower.declared;
  const auto found = tensors.find(declared.settings.share_from);
  if (found == tensors.end()) {
    std::vector<std::string_view> names;
    for (const auto& entry : tensors) {
      if (entry.first != declared.name)
        names.push_back(entry.first);
    }
    throw borrower.options.refuse(
        "share_from",
        fmt::format("no layer has a dense tensor \"{}\"; {}", excerpt(declared.settings.share_from),
                    suggest_name(declared.settings.share_from, names)));
  }
  const parameter& lender = *found->second;
  if (lender.averaging || declared.averaging) {
    throw borrower.options.refuse("share_from",
                                  fmt::format("{} is a running statistic, which cannot be shared",
                                              lender.averaging ? lender.name : declared.name));
  }
  const shape reversed(lender.dimensions.rbegin(), lender.dimensions.rend());
  const bool transposed = declared.settings.transposed;
  if ((transposed ? reversed : lender.dimensions) == declared.dimensions)
    return;
  const bool fits_otherwise = (transposed ? lender.dimensions : reversed) == declared.dimensions;
  throw borrower.options.refuse(
      "share_from",
      fmt::format("{} has shape {}, but {}{} has {}; {}", declared.name,
                  format_shape(declared.dimensions), lender.name, transposed ? " transposed" : "",
                  format_shape(transposed ? reversed : lender.dimensions),
                  fits_otherwise && reversed.size() == 2
                      ? fmt::format("set \"transpose\" to {}", !transposed)
                      : "give the layers matching sizes"));
}

parameter_use follow_chain(const borrowed_tensor& borrower, const tensors_by_name& tensors,
                           const graph& model) {
  std::vector<std::string_view> chain;
  bool transposed = false;
  const parameter* tensor = &borrower.declared;
  for (; !tensor->settings.share_from.empty(); tensor = tensors.at(tensor->settings.share_from)) {
    if (std::ranges::count(chain, tensor->name) > 0) {
      throw borrower.options.refuse(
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

void tie_parameters(std::span<const borrowed_tensor> borrowed, graph& model) {
  tensors_by_name tensors;
  for (const parameter& owned : model.parameters)
    tensors[owned.name] = &owned;
  for (const borrowed_tensor& borrower : borrowed)
    tensors[borrower.declared.name] = &borrower.declared;
  for (const borrowed_tensor& borrower : borrowed)
    check_lender(borrower, tensors);
  for (const borrowed_tensor& borrower : borrowed)
    model.layers[borrower.declared.layer].uses[borrower.use] =
        follow_chain(borrower, tensors, model);
}

}  // namespace troupe::internal
