#include "learning/layers/table_options.hpp"

namespace troupe::internal {

const layer_input& only_keys(const section& options, std::span<const layer_input> inputs) {
  const layer_input& input = only_input(options, inputs);
  if (input.kind != source_kind::keys) {
    throw options.refuse(
        "inputs", fmt::format("this layer looks keys up in a table, but '{}' gives numbers; name a "
                              "source of keys, such as 'categorical', or use a linear layer",
                              input.name));
  }
  return input;
}

layer_table read_table(section& options, std::size_t dim, const number_option& init_std) {
  options.has(init_std);
  // A copy keeps its own record of what was read, so only `options` decides what is stored.
  section unrecorded = options;
  const auto deviation = static_cast<float>(init_std.read(unrecorded));
  if (deviation != static_cast<float>(*init_std.fallback))
    init_std.read(options);
  return {dim, deviation};
}

}  // namespace troupe::internal
