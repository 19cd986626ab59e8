#include "learning/optimizers/schedule.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <numbers>

#include "learning/base/choose_type.hpp"
#include "learning/optimizers/optimizer.hpp"

namespace troupe::internal {
namespace {

/// From a step to a share of the base rate.
using rate_curve = std::function<double(double)>;

/// A double holds every step up to here.
constexpr std::int64_t last_scheduled_step = std::int64_t{1} << 53U;

double read_period(section& options) {
  return static_cast<double>(options.integer("period", {1, last_scheduled_step}));
}

double share_of_base(const section& options, std::string_view key, double rate, double base_rate) {
  if (rate == 0)
    return 0;
  if (base_rate <= 0)
    throw options.refuse(key, "a schedule scales train.optimizer.lr, so set that above 0");
  return rate / base_rate;
}

double read_final_share(section& options, double base_rate) {
  return share_of_base(options, "final_lr", options.number("final_lr", optimizer_option_bounds, 0),
                       base_rate);
}

rate_curve fixed_curve(section& /*options*/, double /*base_rate*/) {
  return [](double /*step*/) { return 1.0; };
}

rate_curve step_curve(section& options, double /*base_rate*/) {
  const double period = read_period(options);
  const double gamma = options.number("gamma", {0, 1}, 0.1);
  return [=](double step) { return std::pow(gamma, std::floor(step / period)); };
}

rate_curve linear_curve(section& options, double base_rate) {
  const double period = read_period(options);
  const double last = read_final_share(options, base_rate);
  return [=](double step) { return std::lerp(1.0, last, std::min(step / period, 1.0)); };
}

rate_curve exponential_curve(section& options, double /*base_rate*/) {
  const double period = read_period(options);
  return [=](double step) { return std::exp2(-step / period); };
}

rate_curve inverse_curve(section& options, double /*base_rate*/) {
  const double gamma = options.number("gamma", optimizer_option_bounds);
  const double power = options.number("power", optimizer_option_bounds, 1);
  return [=](double step) { return std::pow(1 + gamma * step, -power); };
}

rate_curve inverse_time_curve(section& options, double /*base_rate*/) {
  const double period = read_period(options);
  return [=](double step) { return 1 / (1 + step / period); };
}

rate_curve milestones_curve(section& options, double base_rate) {
  options.require("steps");
  const std::size_t count = options.items("steps").size();
  if (count == 0)
    throw options.refuse("steps", "is empty; list the steps at which the rate changes");
  const std::vector<std::int64_t> steps =
      options.integers("steps", count, {0, last_scheduled_step});
  if (const auto fall = std::ranges::adjacent_find(steps, std::greater_equal{});
      fall != steps.end()) {
    throw options.refuse("steps", fmt::format("{} follows {}; list them in rising order, each once",
                                              fall[1], fall[0]));
  }
  std::vector<double> shares{1};
  if (options.has("lrs")) {
    if (options.has("gamma"))
      throw options.refuse("", "has both gamma and lrs; keep one of them");
    for (const double rate : options.numbers("lrs", count, optimizer_option_bounds))
      shares.push_back(share_of_base(options, "lrs", rate, base_rate));
  } else {
    const double gamma = options.number("gamma", {0, 1}, 0.1);
    while (shares.size() <= count)
      shares.push_back(shares.back() * gamma);
  }
  return [steps, shares](double step) {
    return shares[std::ranges::upper_bound(steps, static_cast<std::int64_t>(step)) - steps.begin()];
  };
}

rate_curve cosine_curve(section& options, double base_rate) {
  const double period = read_period(options);
  const double last = read_final_share(options, base_rate);
  return [=](double step) {
    return std::lerp(last, 1.0,
                     (1 + std::cos(std::numbers::pi * std::min(step / period, 1.0))) / 2);
  };
}

}  // namespace

rate_schedule::rate_schedule(section options, double base_rate)
    : curve_(fixed_curve(options, base_rate)) {
  struct schedule_type {
    std::string_view name;
    decltype(fixed_curve)* read;
  };
  static constexpr std::array types{
      schedule_type{"fixed", fixed_curve},
      schedule_type{"step", step_curve},
      schedule_type{"linear", linear_curve},
      schedule_type{"exponential", exponential_curve},
      schedule_type{"inverse", inverse_curve},
      schedule_type{"inverse_time", inverse_time_curve},
      schedule_type{"milestones", milestones_curve},
      schedule_type{"cosine", cosine_curve},
  };
  if (options.keys().empty())
    return;
  const schedule_type type = choose_type(options, "type", types);
  curve_ = type.read(options, base_rate);
  warmup_steps_ = static_cast<double>(options.integer("warmup", {0, last_scheduled_step}, 0));
  options.finish();
  if (type.name != "fixed" || warmup_steps_ > 0)
    canonical_ = options.canonical();
}

double rate_schedule::scale(std::uint64_t step) const {
  const auto time = static_cast<double>(step);
  return time < warmup_steps_ ? curve_(time) * (time + 1) / warmup_steps_ : curve_(time);
}

}  // namespace troupe::internal
