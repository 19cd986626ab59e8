#include "actors/runtime/links/link_driver.hpp"

#include "actors/runtime/inspection.hpp"
#include "actors/runtime/links/link_manager.hpp"

namespace troupe::internal {

void link_driver::send(node_index to, envelope&& mail) {
  submit([to, mail = std::move(mail)](link_manager& manager) mutable {
    manager.send(to, std::move(mail));
  });
}

void link_driver::dial(node_index node, const address& where) {
  submit([node, where](link_manager& manager) { manager.dial(node, where); });
}

void link_driver::hang_up(node_index node, const std::string& cause) {
  submit([node, cause](link_manager& manager) { manager.hang_up(node, cause); });
}

void link_driver::begin_generation(std::uint64_t generation, std::shared_ptr<buffer_pool> pool) {
  submit([generation, pool = std::move(pool)](link_manager& manager) {
    manager.begin_generation(generation, pool);
  });
}

void link_driver::follow(node_index tracker, std::uint64_t attempt) {
  submit([tracker, attempt](link_manager& manager) { manager.follow(tracker, attempt); });
}

void link_driver::inspect(std::shared_ptr<inspection> report) {
  submit([report = std::move(report)](link_manager& manager) { report->add(manager.inspect()); });
}

}  // namespace troupe::internal
