#include <algorithm>
#include <troupe/telemetry.hpp>

#include "config/error.hpp"
#include "config/names.hpp"
#include "library/telemetry/metrics_text.hpp"
#include "library/telemetry/status_json.hpp"

namespace troupe {

struct telemetry_snapshot::state {
  internal::cluster_view view;
  std::vector<internal::metric_family> families;

  const internal::metric_family& family_named(std::string_view name) const {
    std::vector<std::string_view> names;
    for (const internal::metric_family& family : families) {
      if (family.name == name)
        return family;
      names.emplace_back(family.name);
    }
    if (const auto counter = std::ranges::find(names, std::string(name) + "_total");
        counter != names.end())
      names = {*counter};
    throw internal::bad_input("telemetry_snapshot::sum: there is no metric \"{}\"; {}",
                              internal::excerpt(name), internal::suggest_name(name, names));
  }
};

telemetry_snapshot::telemetry_snapshot(internal::cluster_view view) {
  auto families = internal::metric_families(view);
  state_ = std::make_shared<state>(state{std::move(view), std::move(families)});
}

std::string telemetry_snapshot::status_json() const {
  return internal::status_json(state_->view);
}

std::string telemetry_snapshot::metrics_text() const {
  return internal::metrics_text(state_->view);
}

std::vector<std::string> telemetry_snapshot::diagnosis() const {
  std::vector<std::string> sentences;
  for (const internal::finding& each : state_->view.diagnosis)
    sentences.push_back(each.text);
  return sentences;
}

std::string telemetry_snapshot::url() const {
  const internal::cluster_view& view = state_->view;
  const auto own = std::ranges::find(view.nodes, view.here, &internal::node_view::index);
  return own == view.nodes.end() ? "" : own->report->url;
}

std::vector<metric_sample> telemetry_snapshot::samples() const {
  std::vector<metric_sample> all;
  for (const internal::metric_family& family : state_->families) {
    for (const auto& [texts, value] : family.series) {
      all.push_back({family.name, {}, value});
      for (std::size_t place = 0; place < texts.size(); ++place)
        all.back().labels.emplace(family.labels[place], texts[place]);
    }
  }
  return all;
}

double telemetry_snapshot::sum(std::string_view name, const metric_labels& labels) const {
  const internal::metric_family& family = state_->family_named(name);
  std::map<std::size_t, std::string> wanted;
  for (const auto& [label, text] : labels) {
    const auto place = std::ranges::find(family.labels, label);
    if (place == family.labels.end())
      throw internal::bad_input("telemetry_snapshot::sum: {} has no label \"{}\"; {}", name,
                                internal::excerpt(label),
                                internal::suggest_name(label, family.labels));
    wanted[static_cast<std::size_t>(place - family.labels.begin())] = internal::label_text(text);
  }
  double total = 0;
  for (const auto& series : family.series) {
    const auto matches = [&](const auto& entry) {
      return series.first[entry.first] == entry.second;
    };
    if (std::ranges::all_of(wanted, matches))
      total += series.second;
  }
  return total;
}

}  // namespace troupe
