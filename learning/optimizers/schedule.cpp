#include "learning/optimizers/schedule.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <numbers>

#include "config/part.hpp"
#include "learning/base/choose_type.hpp"
#include "learning/optimizers/optimizer.hpp"

namespace troupe::internal {
namespace {

/// From a step, or a count of cuts, to a share of the base rate.
using rate_curve = std::function<double(double)>;

/// A double holds every step up to here.
constexpr std::int64_t last_scheduled_step = std::int64_t{1} << 53U;

namespace schedule_keys {
constexpr integer_option period(std::string_view description) {
  return {"period", description, {1, last_scheduled_step}};
}

constexpr auto step_period = period("The steps between changes.");
constexpr auto final_step = period("The step at which the rate reaches final_lr.");
constexpr auto half_life = period("The steps in which the rate halves.");
constexpr auto half_step = period("The step at which the rate is b / 2.");
constexpr number_option step_gamma{"gamma", "The factor of each change.", {0, 1}, 0.1};
constexpr number_option final_lr{"final_lr", "The rate from then on.", optimizer_option_bounds, 0};
constexpr number_option inverse_gamma{"gamma", "Multiplies the step.", optimizer_option_bounds};
constexpr number_option power{"power", "The exponent.", optimizer_option_bounds, 1};
constexpr integers_option steps{
    "steps", "The steps at which the rate changes, in rising order.", 0, {0, last_scheduled_step}};
constexpr number_option milestone_gamma{
    "gamma", "The factor of each change. Not together with lrs.", {0, 1}, 0.1};
constexpr numbers_option lrs{"lrs", "The rate from each of steps on.", optimizer_option_bounds};
constexpr number_option plateau_gamma{"gamma", "The factor of each cut.", {0, 1}, 0.1};
constexpr integer_option patience{
    "patience",
    "The rate is cut after this many validations in a row that are no better than the best.",
    {1, last_scheduled_step},
    1};
constexpr number_option min_lr{"min_lr", "No cut takes the rate below this.",
                               optimizer_option_bounds, 0};
constexpr integer_option warmup{
    "warmup",
    "While s is below this, the rate is also multiplied by (s + 1) / warmup.",
    {0, last_scheduled_step},
    0};
}  // namespace schedule_keys

double read_period(section& options, const integer_option& period) {
  return static_cast<double>(period.read(options));
}

double share_of_base(const section& options, std::string_view key, double rate, double base_rate) {
  if (rate == 0)
    return 0;
  if (base_rate <= 0)
    throw options.refuse(key, "a schedule scales train.optimizer.lr, so set that above 0");
  return rate / base_rate;
}

double read_final_share(section& options, double base_rate) {
  return share_of_base(options, schedule_keys::final_lr, schedule_keys::final_lr.read(options),
                       base_rate);
}

rate_curve fixed_curve(section& /*options*/, double /*base_rate*/) {
  return [](double /*step*/) { return 1.0; };
}

rate_curve step_curve(section& options, double /*base_rate*/) {
  const double period = read_period(options, schedule_keys::step_period);
  const double gamma = schedule_keys::step_gamma.read(options);
  return [=](double step) { return std::pow(gamma, std::floor(step / period)); };
}

rate_curve linear_curve(section& options, double base_rate) {
  const double period = read_period(options, schedule_keys::final_step);
  const double last = read_final_share(options, base_rate);
  return [=](double step) { return std::lerp(1.0, last, std::min(step / period, 1.0)); };
}

rate_curve exponential_curve(section& options, double /*base_rate*/) {
  const double period = read_period(options, schedule_keys::half_life);
  return [=](double step) { return std::exp2(-step / period); };
}

rate_curve inverse_curve(section& options, double /*base_rate*/) {
  const double gamma = schedule_keys::inverse_gamma.read(options);
  const double power = schedule_keys::power.read(options);
  return [=](double step) { return std::pow(1 + gamma * step, -power); };
}

rate_curve inverse_time_curve(section& options, double /*base_rate*/) {
  const double period = read_period(options, schedule_keys::half_step);
  return [=](double step) { return 1 / (1 + step / period); };
}

rate_curve milestones_curve(section& options, double base_rate) {
  options.require(schedule_keys::steps);
  const std::size_t count = options.items(schedule_keys::steps).size();
  if (count == 0)
    throw options.refuse(schedule_keys::steps,
                         "is empty; list the steps at which the rate changes");
  const std::vector<std::int64_t> steps = schedule_keys::steps.read(options);
  if (const auto fall = std::ranges::adjacent_find(steps, std::greater_equal{});
      fall != steps.end()) {
    throw options.refuse(
        schedule_keys::steps,
        fmt::format("{} follows {}; list them in rising order, each once", fall[1], fall[0]));
  }
  std::vector<double> shares{1};
  if (options.has(schedule_keys::lrs)) {
    if (options.has(schedule_keys::milestone_gamma))
      throw options.refuse("", "has both gamma and lrs; keep one of them");
    for (const double rate : schedule_keys::lrs.read(options, count))
      shares.push_back(share_of_base(options, schedule_keys::lrs, rate, base_rate));
  } else {
    const double gamma = schedule_keys::milestone_gamma.read(options);
    while (shares.size() <= count)
      shares.push_back(shares.back() * gamma);
  }
  return [steps, shares](double step) {
    return shares[std::ranges::upper_bound(steps, static_cast<std::int64_t>(step)) - steps.begin()];
  };
}

rate_curve cosine_curve(section& options, double base_rate) {
  const double period = read_period(options, schedule_keys::final_step);
  const double last = read_final_share(options, base_rate);
  return [=](double step) {
    return std::lerp(last, 1.0,
                     (1 + std::cos(std::numbers::pi * std::min(step / period, 1.0))) / 2);
  };
}

rate_curve plateau_curve(section& options, double base_rate) {
  const double gamma = schedule_keys::plateau_gamma.read(options);
  const double least =
      share_of_base(options, schedule_keys::min_lr, schedule_keys::min_lr.read(options), base_rate);
  if (least > 1) {
    throw options.refuse(schedule_keys::min_lr,
                         fmt::format("is above train.optimizer.lr, which is {}", base_rate));
  }
  return [=](double cuts) { return std::max(std::pow(gamma, cuts), least); };
}

struct schedule_type {
  std::string_view name;
  std::string_view description;
  option_list options;
  rate_curve (*read)(section& options, double base_rate);
  bool changes_rate = true;
  /// Its curve then takes the count of cuts in place of the step.
  bool follows_validation = false;
};

constexpr std::array schedule_types{
    schedule_type{"fixed", "b.", {}, fixed_curve, false},
    schedule_type{"step",
                  "b * gamma ^ floor(s / period).",
                  {schedule_keys::step_period, schedule_keys::step_gamma},
                  step_curve},
    schedule_type{"linear",
                  "A line from b to final_lr.",
                  {schedule_keys::final_step, schedule_keys::final_lr},
                  linear_curve},
    schedule_type{
        "exponential", "b * 2 ^ (-s / period).", {schedule_keys::half_life}, exponential_curve},
    schedule_type{"inverse",
                  "b * (1 + gamma * s) ^ -power.",
                  {schedule_keys::inverse_gamma, schedule_keys::power},
                  inverse_curve},
    schedule_type{
        "inverse_time", "b / (1 + s / period).", {schedule_keys::half_step}, inverse_time_curve},
    schedule_type{"milestones",
                  "b at first, and a change at each of steps.",
                  {schedule_keys::steps, schedule_keys::milestone_gamma, schedule_keys::lrs},
                  milestones_curve},
    schedule_type{"cosine",
                  "Half a cosine wave from b to final_lr.",
                  {schedule_keys::final_step, schedule_keys::final_lr},
                  cosine_curve},
    schedule_type{
        .name = "plateau",
        .description = "b at first, and a cut whenever the validation metric stops improving.",
        .options = {schedule_keys::plateau_gamma, schedule_keys::patience, schedule_keys::min_lr},
        .read = plateau_curve,
        .follows_validation = true},
};

constexpr selector_option schedule_selector{"type", "The curve.",
                                            [] { return parts_of(schedule_types); }, optional_key};

}  // namespace

constinit const object_option schedule_option{
    "schedule",
    "The rate as a function of the step s, from 0, and of b, which is train.optimizer.lr.",
    {schedule_selector, schedule_keys::warmup}};

rate_schedule::rate_schedule(section options, double base_rate)
    : curve_(fixed_curve(options, base_rate)) {
  if (options.keys().empty())
    return;
  const schedule_type type = choose_type(options, schedule_selector, schedule_types);
  curve_ = type.read(options, base_rate);
  if (type.follows_validation)
    patience_ = schedule_keys::patience.read(options);
  warmup_steps_ = static_cast<double>(schedule_keys::warmup.read(options));
  options.finish();
  if (type.changes_rate || warmup_steps_ > 0)
    canonical_ = options.canonical();
}

double rate_schedule::scale(std::uint64_t step, std::uint64_t cuts) const {
  const auto time = static_cast<double>(step);
  const double share = curve_(patience_ > 0 ? static_cast<double>(cuts) : time);
  return time < warmup_steps_ ? share * (time + 1) / warmup_steps_ : share;
}

}  // namespace troupe::internal
