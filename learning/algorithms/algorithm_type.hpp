#pragma once

// The registry of worker algorithms, from which `train.algorithm` chooses. Those that are built in
// and those that a program registers are entries alike.

#include <cstddef>
#include <functional>
#include <memory>
#include <string>
#include <string_view>

#include "config/part.hpp"
#include "learning/base/identity.hpp"
#include "learning/plan/operations.hpp"
#include "learning/plan/plan.hpp"

namespace troupe::internal {

class worker_algorithm;
struct algorithm_setup;

/// Makes one Worker's instance. Any thread may call it.
using algorithm_maker = std::function<std::unique_ptr<worker_algorithm>(const algorithm_setup&)>;

/// Lists worker 0's training step on a batch of `rows`, without making an instance.
using step_lister = operation_list (*)(const graph& model, const plan& layout, std::size_t rows);

/// What an algorithm is asked to train.
struct algorithm_request {
  /// The algorithm's name, and its object in the job, for refusals.
  const std::string& name;
  const section& options;
  const graph& model;
  const plan& layout;

  /// The error for `train.algorithm.type`. `reason` goes on from the algorithm's name.
  error refuse(std::string_view reason) const;
};

/// All that the rest of Troupe knows of an algorithm.
struct algorithm_type {
  std::string name;
  std::string_view description;
  option_list options;
  /// Reads the type's own options, and leaves finishing them to its caller.
  std::function<algorithm_maker(section& options)> read;
  /// Refuses a model or a plan that it cannot train.
  void (*require_suitable)(const algorithm_request& request) = nullptr;
  /// Freezes the parameters that it does not train, which weight decay would still move. Null if
  /// it trains all.
  void (*freeze_untrained)(graph& model) = nullptr;
  /// For `troupe check`. Null if a step is one computation, and so has nothing to show.
  step_lister list_step = nullptr;
  /// Whether it can work with buckets that are `factored`.
  bool pushes_factors = false;
};

/// A job's algorithm, with its options read.
struct algorithm_spec {
  algorithm_maker make;
  /// As in `algorithm_type`.
  step_lister list_step = nullptr;
};

/// `train.algorithm`.
extern const object_option algorithm_option;

/// The model with the parameters frozen that the algorithm does not train.
graph for_algorithm(graph model, section options);

/// As in `algorithm_type`.
bool algorithm_pushes_factors(section options);

/// Refuses an algorithm that does not suit the model or its plan. Enters any but the default in
/// `identity`.
algorithm_spec read_algorithm(section options, const graph& model, const plan& layout,
                              job_identity& identity);

/// Adds a type for jobs in this process. Any thread may call it. A taken name is `bad_input`.
void register_algorithm_type(algorithm_type type);

/// For an algorithm that starts from the gradient of the loss.
void require_loss_gradient(const algorithm_request& request);

}  // namespace troupe::internal
