#pragma once

#include <gmock/gmock.h>

#include "learning/base/choose_type.hpp"
#include "learning/kernels/elementwise.hpp"
#include "learning/kernels/threads.hpp"
#include "tests/learning/net/test_net.hpp"

namespace troupe::internal {

/// One layer, on a batch that Workers share. Rows are in the layout that layers use.
struct shared_layer {
  shared_layer(const std::string& text, std::vector<layer_input> named, std::size_t rows)
      : options(section::parse(text)), sources(std::move(named)), weights(rows, 1) {
    traits = make()->traits();
    for (const layer_input& source : sources)
      inputs.push_back(noise(rows * element_count(source.row_shape), source.name));
    for (const layer_parameter& tensor : traits.parameters)
      values.resize(values.size() + element_count(tensor.dimensions), tensor.initial_centre);
    output_gradient = noise(rows * element_count(traits.output), "gradient");
  }

  std::unique_ptr<layer> make() const {
    section own = options;
    const layer_type type = choose_type(own, "type", built_in_layers());
    auto made = type.make(own, sources);
    own.finish();
    // `with_defaults` adds these to a stored run, which could not go on if its job lacked one.
    EXPECT_THAT(section::parse(own.canonical()).keys(),
                testing::IsSupersetOf(section::parse(defaults_of(type.options)).keys()));
    return made;
  }

  /// Goes forward, and if `training` backward. `gradients` is the sum over the Workers.
  void run(std::size_t workers = 1, bool training = true, std::uint32_t threads = 1) {
    use_kernel_threads(threads);
    output.assign(output_gradient.size(), not_a_number);
    input_gradients.clear();
    for (const std::vector<float>& input : inputs)
      input_gradients.emplace_back(input.size(), not_a_number);
    std::vector<std::unique_ptr<layer>> instances;
    std::vector<layer_pass> passes;
    for (std::size_t worker = 0; worker < workers; ++worker) {
      instances.push_back(make());
      passes.push_back(pass_for(even_part(weights.size(), workers, worker), training));
    }
    const auto total_of = [&](std::size_t count, auto sum) {
      std::vector<double> total(count);
      for (std::size_t worker = 0; worker < workers && count > 0; ++worker) {
        std::vector<double> own(count, not_a_number);
        (*instances[worker].*sum)(passes[worker], own);
        std::transform(own.begin(), own.end(), total.begin(), total.begin(), std::plus<>());
      }
      return total;
    };
    const auto forward_sums = total_of(training ? traits.forward_sums : 0, &layer::sum_forward);
    for (std::size_t worker = 0; worker < workers; ++worker) {
      passes[worker].forward_sums = forward_sums;
      instances[worker]->forward(passes[worker]);
    }
    if (!training)
      return;
    const auto backward_sums = total_of(traits.backward_sums, &layer::sum_backward);
    gradients.assign(values.size(), 0);
    for (std::size_t worker = 0; worker < workers; ++worker) {
      std::vector<float> own(values.size(), not_a_number);
      passes[worker].backward_sums = backward_sums;
      passes[worker].gradients = passes[worker].table.gradients = own;
      instances[worker]->backward(passes[worker]);
      add(gradients, own, gradients);
    }
  }

  layer_pass pass_for(range rows, bool training) {
    const auto part = [&](std::span<float> all) {
      const std::size_t size = all.size() / weights.size();
      return all.subspan(rows.first * size, rows.count * size);
    };
    layer_pass pass{.rows = rows.count,
                    .values = values,
                    .output = part(output),
                    .output_gradient = part(output_gradient),
                    .keys = &keys,
                    .table = {slots, values},
                    .training = training,
                    .first_row = rows.first,
                    .row_weights = part(weights),
                    .random = random};
    for (std::size_t input = 0; input < inputs.size(); ++input) {
      pass.inputs.emplace_back(part(inputs[input]));
      pass.input_gradients.push_back(part(input_gradients[input]));
    }
    return pass;
  }

  section options;
  std::vector<layer_input> sources;
  layer_traits traits;
  random_stream random{1, "layer"};
  /// A layer with a table takes one Worker, and has its rows in `values`.
  key_rows keys;
  std::vector<std::uint32_t> slots;
  std::vector<std::vector<float>> inputs, input_gradients;
  std::vector<float> weights, values, output, output_gradient, gradients;
};

}  // namespace troupe::internal
