#include "learning/plan/update_policy.hpp"

#include <absl/container/inlined_vector.h>

#include <algorithm>
#include <array>
#include <nlohmann/json.hpp>

#include "learning/kernels/moving_average.hpp"

namespace troupe::internal {
namespace {

namespace clip_keys {
constexpr number_option norm{"norm",
                             "Scales all of a step's gradients down to this Euclidean norm.",
                             optimizer_option_bounds, optional_key, open_end::least};
constexpr number_option value{"value", "Limits each element of a gradient to plus or minus this.",
                              optimizer_option_bounds, optional_key, open_end::least};
}  // namespace clip_keys

/// The `lr` that an optimizer has read from `options`, its default included, or 0.
double base_rate_of(const section& options) {
  const nlohmann::json rate = nlohmann::json::parse(options.canonical())["lr"];
  return rate.is_number() ? rate.get<double>() : 0;
}

std::optional<double> read_clip_limit(section& clip, const number_option& key,
                                      job_identity& identity) {
  const std::optional<double> limit = key.find(clip);
  if (!limit)
    return std::nullopt;
  if (static_cast<float>(*limit) == 0)
    throw clip.refuse(key, "must be above 0; to clip nothing, remove this key");
  identity[fmt::format("train.clip.{}", key.key)] = fmt::format("{}", *limit);
  return limit;
}

/// Others may be reading the gradient, so it is clipped into a buffer that stays in the cache.
bool apply_clipped(const optimizer& rule, const step_factors& step, const update_run& run) {
  std::array<float, 2048> clipped;
  absl::InlinedVector<float*, 4> state(run.state.size());
  update_run piece = run;
  piece.state = state;
  bool finite = true;
  for (std::size_t first = 0; first < run.gradient.size(); first += clipped.size()) {
    const std::size_t count = std::min(clipped.size(), run.gradient.size() - first);
    finite &= clip_gradient(step, run.gradient.subspan(first, count), clipped.data());
    piece.gradient = {clipped.data(), count};
    piece.values = run.values + first;
    piece.next_values = run.next_values + first;
    for (std::size_t part = 0; part < state.size(); ++part)
      state[part] = run.state[part] + first;
    finite &= rule.apply(piece);
  }
  return finite;
}

}  // namespace

constinit const object_option clip_option = shared_as(
    "clip", object_option{
                "clip", "Limits on gradients.", {clip_keys::norm, clip_keys::value}, optional_key});

update_policy::update_policy(const train_spec& train, std::shared_ptr<const optimizer> rule,
                             job_identity& identity)
    : rule_(std::move(rule)), schedule_(train.schedule, base_rate_of(train.optimizer)) {
  if (!schedule_.canonical().empty())
    identity["train.schedule"] = schedule_.canonical();
  section clip = train.clip;
  most_value_ = read_clip_limit(clip, clip_keys::value, identity);
  most_norm_ = read_clip_limit(clip, clip_keys::norm, identity);
  clip.finish();
}

bool update_policy::clips_by_norm() const {
  return most_norm_.has_value();
}

step_factors update_policy::factors(std::uint64_t step, double norm,
                                    std::uint64_t rate_cuts) const {
  // PyTorch's clip_grad_norm_ adds the same.
  constexpr double norm_margin = 1e-6;
  step_factors result{schedule_.scale(step, rate_cuts)};
  if (most_norm_)
    result.gradient_scale = static_cast<float>(std::min(1.0, *most_norm_ / (norm + norm_margin)));
  if (most_value_)
    result.gradient_limit = static_cast<float>(*most_value_);
  return result;
}

bool update_policy::counts_in_norm(const parameter& tensor) {
  return !tensor.settings.frozen && !tensor.averaging;
}

bool update_policy::apply(const parameter& tensor, const step_factors& step,
                          const update_run& run) const {
  if (tensor.settings.frozen) {
    std::copy_n(run.values, run.gradient.size(), run.next_values);
    return true;
  }
  if (tensor.averaging)
    return move_towards(run.gradient, *tensor.averaging, run.values, run.next_values);
  update_run scaled = run;
  scaled.rate_scale *= step.rate_scale * tensor.settings.rate_scale;
  scaled.decay_scale *= tensor.settings.decay_scale;
  return step.clips() ? apply_clipped(*rule_, step, scaled) : rule_->apply(scaled);
}

}  // namespace troupe::internal
