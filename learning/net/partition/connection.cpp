#include "learning/net/partition/connection.hpp"

#include <algorithm>

#include "learning/kernels/elementwise.hpp"

namespace troupe::internal {
namespace {

/// Where `inner` begins in the memory of `outer`.
std::size_t offset_within(const tile& outer, const tile& inner) {
  return (inner.rows.first - outer.rows.first) * outer.pixels * outer.features.count +
         inner.features.first - outer.features.first;
}

}  // namespace

tile tile_of(const activation& whole, std::uint32_t rank, std::size_t batch_rows) {
  return {whole.blocks[rank].rows.of(batch_rows), whole.blocks[rank].features, whole.pixels};
}

tile overlap(const tile& left, const tile& right) {
  return {overlap(left.rows, right.rows), overlap(left.features, right.features), left.pixels};
}

void move_overlap(const tile& from, std::span<const float> values, const tile& to,
                  std::span<float> out, arrival how) {
  const tile common = overlap(from, to);
  if (common.size() == 0)
    return;
  const std::size_t length = from.features == to.features ? common.size() : common.features.count;
  std::size_t read = offset_within(from, common);
  std::size_t written = offset_within(to, common);
  for (std::size_t moved = 0; moved < common.size(); moved += length) {
    const std::span<float> target = out.subspan(written, length);
    if (how == arrival::adds)
      add(target, values.subspan(read, length), target);
    else
      copy(values.subspan(read, length), target);
    read += from.features.count;
    written += to.features.count;
  }
}

std::vector<route> routes_of(const partitioned_graph& parts, const activation& connection,
                             std::span<const std::size_t> batch_sizes) {
  const activation& input = parts.activations[connection.inputs.front()];
  const std::vector<std::uint32_t> readers = holders_of(connection.blocks);
  std::vector<route> routes;
  for (const std::uint32_t from : holders_of(input.blocks)) {
    for (const std::uint32_t to : readers) {
      const auto carries = [&](std::size_t rows) {
        return overlap(tile_of(input, from, rows), tile_of(connection, to, rows)).size() > 0;
      };
      if (std::ranges::any_of(batch_sizes, carries))
        routes.push_back({from, to});
    }
  }
  return routes;
}

std::string name_connection(const partitioned_graph& parts, const activation& connection,
                            std::size_t batch_rows) {
  const activation& input = parts.activations[connection.inputs.front()];
  bool slices = false;
  bool concatenates = false;
  std::size_t carried = 0;
  for (const route way : routes_of(parts, connection, std::span(&batch_rows, 1))) {
    const tile from = tile_of(input, way.from, batch_rows);
    const tile to = tile_of(connection, way.to, batch_rows);
    const std::size_t common = overlap(from, to).size();
    slices = slices || common < from.size();
    concatenates = concatenates || common < to.size();
    carried += common;
  }
  std::vector<std::string_view> words;
  if (slices)
    words.emplace_back("slice");
  if (concatenates)
    words.emplace_back("concatenate");
  if (carried > batch_rows * input.pixels * input.features)
    words.emplace_back("split");
  if (words.empty() || holders_of(input.blocks) != holders_of(connection.blocks))
    words.emplace_back("bridge");
  return fmt::format("{}", fmt::join(words, "+"));
}

}  // namespace troupe::internal
