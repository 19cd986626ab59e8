#include "learning/data/scan/scan.hpp"

#include <absl/container/flat_hash_set.h>

#include <algorithm>
#include <optional>
#include <utility>
#include <vector>

#include "learning/data/file_sets.hpp"
#include "learning/data/scan/cached_dataset.hpp"
#include "learning/data/scan/label_fitting.hpp"
#include "learning/data/scan/training_rows.hpp"

namespace troupe::internal {
namespace {

/// Finds the columns, and refuses what needs no scan to be found wrong.
void inspect_sets(std::span<const file_set> sets, row_format& format, const lineage& origin) {
  under_set_key(sets.front(), [&] {
    for (const named_path& file : sets.front().files) {
      if (format.inspect_file(file.path, origin))
        break;
    }
  });
  for (const file_set& set : sets) {
    std::vector<std::filesystem::path> files(set.files.size());
    std::ranges::transform(set.files, files.begin(), &named_path::path);
    under_set_key(set, [&] { format.check_files(files, {.set = set.name}); });
  }
}

/// Those of a few evenly spaced blocks.
absl::flat_hash_set<std::uint64_t> sample_keys(const dataset& training) {
  constexpr std::size_t sampled_blocks = 8;
  const std::vector<std::uint32_t>& blocks = training.block_rows();
  absl::flat_hash_set<std::uint64_t> keys;
  batch rows;
  for (std::uint32_t block = 0; block < blocks.size();
       block += 1 + (blocks.size() - 1) / sampled_blocks) {
    std::vector<row_location> locations(blocks[block]);
    for (std::uint32_t row = 0; row < locations.size(); ++row)
      locations[row] = {block, row};
    training.read(locations, rows);
    for (const key_rows& source : rows.keys) {
      for (const key_entry& entry : source.entries)
        keys.insert(entry.key);
    }
  }
  return keys;
}

/// Knows a sample of the training set's keys, and those that `earlier` knows. It draws the sample
/// when it is first asked, by when other threads have files to parse.
key_lookup sampled_lookup(std::shared_ptr<const dataset> training, key_lookup earlier) {
  return [training = std::move(training), earlier = std::move(earlier),
          keys = std::make_shared<std::optional<absl::flat_hash_set<std::uint64_t>>>()](
             std::uint64_t key) {
    if (!*keys)
      *keys = sample_keys(*training);
    return (*keys)->contains(key) || (earlier && earlier(key));
  };
}

}  // namespace

constinit const option_group scan_options{cache_option, keep_negatives_option};

job_data scan_rows(const std::shared_ptr<row_format>& format, section& options,
                   const lineage& origin) {
  const data_request& request = origin.request();
  std::vector<file_set> sets = read_file_sets(options);
  const row_split split(options, origin.split_seed(),
                        [&](section& shares) { format->order_rows_by(shares, split_by_key); });
  const bad_row_budget budget(options);
  const negative_sampling sampling(options, request);
  job_data data{.preprocessing = format,
                .cache = std::make_shared<cache_folder>(options, request.share)};
  options.finish();
  sampling.require_negatives(format->labels().front().kind());
  find_files(sets, origin, data);
  inspect_sets(sets, *format, origin);

  set_scanner scanner(*format, origin, budget, split.holds_out(), data.cache);
  scanned_set training = scan_training_set(sets.front(), scanner, *format, origin);
  // The labels may have turned out not to be binary.
  sampling.require_negatives(format->labels().front().kind());
  training_rows rows(training, split, sampling);
  history_scan history = training.history.value_or(origin.begin_history());
  under_set_key(sets.front(), [&] {
    rows.observe(*format, training.history ? nullptr : &history,
                 {.set = sets.front().name, .knows_key = request.knows_key});
  });
  format->fit(data.notes);
  origin.end_history(history, split, *format);

  const bool is_clustered = training.is_clustered();
  const auto whole = make_cached_dataset(std::move(training), format, !origin.format_1_run());
  const key_lookup trained = sampled_lookup(whole, request.knows_key);
  for (const file_set& set : std::span{sets}.subspan(1))
    data.*set.target = make_cached_dataset(scanner.scan(set, trained), format, false);
  scanner.report(data);
  data.listings.push_back(format->describe());
  data.listings.push_back(rows.show_first(*format));

  rows.divide(whole, data);
  if (request.shuffles && origin.rules() == reading_rules::canonical &&
      data.train->rows() > data.train->window_rows() && is_clustered) {
    data.train = mix_rows(data.train, *whole, request.seed);
    data.notes.emplace_back(
        "the training rows are grouped by their labels, so a shuffled copy is kept in a temporary "
        "file");
  }
  if (sampling.drops_rows()) {
    data.train = rows.sampling().weighted(data.train);
    data.notes.push_back(rows.sampling().note());
  }
  data.cache->end_scan();
  return data;
}

}  // namespace troupe::internal
