#pragma once

#include <functional>

#include "actors/runtime/node_links.hpp"

namespace troupe::internal {

class link_manager;

/// A node's links as a `link_manager`, run on whatever carries its bytes.
class link_driver : public node_links {
 public:
  /// Commands run one at a time, in order. Any thread may call it.
  virtual void submit(std::function<void(link_manager&)> command) = 0;

  void send(node_index to, envelope&& mail) override;
  void dial(node_index node, const address& where) final;
  void hang_up(node_index node, const std::string& cause) final;
  void begin_generation(std::uint64_t generation, std::shared_ptr<buffer_pool> pool) final;
  void follow(node_index tracker, std::uint64_t attempt) final;
  void inspect(std::shared_ptr<inspection> report) final;
};

}  // namespace troupe::internal
