#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "learning/data/dataset.hpp"
#include "learning/data/text/label_map.hpp"

namespace troupe::internal {

/// One for each of a row's labels, in the order of `data.label`. There is at least one.
using label_maps = std::vector<label_map>;

/// For a job's `data` section, whose label columns have these `names`.
label_maps read_label_maps(section& data, const data_request& request,
                           std::span<const std::string> names, reading_rules rules);

/// The same for the settings of a command, which may add spellings to a model's classes.
label_maps respell_label_maps(section& settings, const label_maps& trained, reading_rules rules);

/// Reads what `to_json` wrote, under `key`.
label_maps load_label_maps(section& saved, std::string_view key, reading_rules rules);

/// An object, or for several labels a list of them.
std::string to_json(const label_maps& labels);

/// Takes over the classes of an earlier run, and refuses other labels.
void keep_labels(label_maps& labels, const label_maps& earlier);

/// The one of `earlier` that stands for the same label. Null if there is none.
const label_map* find_same_label(const label_map& wanted, const label_maps& earlier);

}  // namespace troupe::internal
