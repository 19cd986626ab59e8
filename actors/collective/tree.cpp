// Each chunk goes up a tree, comes down it, or both. On the way up a rank adds its children's
// chunks to its own elements in the children's order, whichever arrives first. The root then holds
// the sum, and every rank copies it on the way down. Chunks follow each other, so the two
// directions overlap.
//
// A call with another root than rank 0 uses the same links: those on the way to it turn round.

#include <algorithm>

#include "actors/collective/pipeline.hpp"

namespace troupe::internal {
namespace {

constexpr std::uint32_t hop_up = 0;
constexpr std::uint32_t hop_down = 1;

neighbours tree_rooted_at(std::uint32_t root, neighbours own) {
  std::uint32_t below = root;
  while (below > own.rank && (below - 1) / 2 != own.rank)
    below = (below - 1) / 2;
  if (below < own.rank)
    return own;
  std::erase(own.children, below);
  if (own.parent != own.rank)
    own.children.push_back(own.parent);
  own.parent = below;
  return own;
}

neighbours chain_rooted_at(std::uint32_t root, neighbours own) {
  own.parent = own.rank == root ? root : own.previous;
  own.children.assign(own.next == root ? 0 : 1, own.next);
  return own;
}

class tree final : public pipeline {
 public:
  tree(message::collective_call&& entered, pipeline_setup&& setup, halves work, bool as_chain)
      : pipeline(std::move(entered), std::move(setup)),
        branch_((as_chain ? chain_rooted_at : tree_rooted_at)(call().signature.root, own())),
        spreads_(work.spreads),
        added_until_(branch_.children.size()) {
    const range all{0, count()};
    const range up = work.combines ? all : range{};
    const range down = work.spreads ? all : range{};
    for (const std::uint32_t child : branch_.children) {
      will_receive(child, up);
      will_send(child, down);
    }
    if (!is_root()) {
      will_send(branch_.parent, up);
      will_receive(branch_.parent, down);
      if (spreads_)
        will_copy({branch_.parent, hop_down});
    }
    if (work.combines ? branch_.children.empty() : is_root())
      pass_up(all);
  }

 private:
  bool is_root() const { return branch_.parent == branch_.rank; }

  bool consume(std::uint32_t from, std::uint32_t /*hop*/, range elements,
               const payload& data) override {
    if (from == branch_.parent) {
      copy_in(elements, data);
      pass_down(elements);
      return true;
    }
    const auto child = static_cast<std::size_t>(std::ranges::find(branch_.children, from) -
                                                branch_.children.begin());
    if (child > 0 && added_until_[child - 1] < elements.end())
      return false;
    combine_in(elements, data);
    added_until_[child] = elements.end();
    if (child + 1 == branch_.children.size())
      pass_up(elements);
    return true;
  }

  void pass_up(range elements) {
    if (!is_root())
      send(branch_.parent, hop_up, elements);
    else if (spreads_)
      pass_down(elements);
  }

  void pass_down(range elements) {
    for (const std::uint32_t child : branch_.children)
      send(child, hop_down, elements);
  }

  neighbours branch_;
  bool spreads_;
  /// For each child, how many of its elements are added.
  std::vector<std::size_t> added_until_;
};

}  // namespace

std::unique_ptr<pipeline> make_tree(message::collective_call&& call, pipeline_setup&& setup,
                                    halves work, bool as_chain) {
  return std::make_unique<tree>(std::move(call), std::move(setup), work, as_chain);
}

}  // namespace troupe::internal
