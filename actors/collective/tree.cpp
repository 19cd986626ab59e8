// Each chunk goes up a binary tree and comes down again. On the way up a rank adds its first
// child's chunk to its own elements and then its second child's, whichever arrives first. The root
// then holds the sum, and every rank copies it on the way down. Chunks follow each other, so the
// two directions overlap.

#include <algorithm>

#include "actors/collective/pipeline.hpp"

namespace troupe::internal {
namespace {

constexpr std::uint32_t leg_up = 0;
constexpr std::uint32_t leg_down = 1;

class tree final : public pipeline {
 public:
  tree(neighbours seat, message::collective_call call, collective_tuning tuning,
       pipeline_outlet outlet)
      : pipeline(std::move(call), tuning, std::move(outlet)),
        seat_(std::move(seat)),
        added_until_(seat_.children.size()) {
    const range all{0, count()};
    std::vector<std::uint32_t> adjacent = seat_.children;
    if (!is_root())
      adjacent.push_back(seat_.parent);
    for (const std::uint32_t rank : adjacent) {
      will_send(rank, all);
      will_receive(rank, all);
    }
    // Only the last rank can be a leaf whose parent, the root, is also the next on the ring.
    const bool last_feeds_root = count() > 0 && seat_.ranks <= 3;
    announce(seat_, last_feeds_root && seat_.next == 0, last_feeds_root && is_root());
    if (seat_.children.empty())
      pass_up(all);
  }

 private:
  bool is_root() const { return seat_.parent == seat_.rank; }

  bool consume(std::uint32_t from, std::uint32_t /*leg*/, range elements,
               const payload& data) override {
    if (from == seat_.parent) {
      copy_in(elements, data);
      pass_down(elements);
      return true;
    }
    const auto child = static_cast<std::size_t>(
        std::find(seat_.children.begin(), seat_.children.end(), from) - seat_.children.begin());
    if (child > 0 && added_until_[child - 1] < elements.end())
      return false;
    add_in(elements, data);
    added_until_[child] = elements.end();
    if (child + 1 == seat_.children.size())
      pass_up(elements);
    return true;
  }

  void pass_up(range elements) {
    if (is_root())
      pass_down(elements);
    else
      send(seat_.parent, leg_up, elements);
  }

  void pass_down(range elements) {
    for (const std::uint32_t child : seat_.children)
      send(child, leg_down, elements);
  }

  neighbours seat_;
  /// For each child, how many of its elements are added.
  std::vector<std::size_t> added_until_;
};

}  // namespace

std::unique_ptr<pipeline> make_tree(const neighbours& seat, message::collective_call call,
                                    collective_tuning tuning, pipeline_outlet outlet) {
  return std::make_unique<tree>(seat, std::move(call), tuning, std::move(outlet));
}

}  // namespace troupe::internal
