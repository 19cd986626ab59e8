// Each data format is read as training reads it, and then as `predict` and `eval` do.

#include <algorithm>
#include <array>
#include <cmath>
#include <map>

#include "learning/data/batch_reader.hpp"
#include "tests/fuzz/targets.hpp"
#include "tests/support/gzip.hpp"
#include "tests/support/idx_files.hpp"

namespace troupe::internal::fuzz {
namespace {

constexpr std::uint32_t batch_rows = 64;

/// A way to read a text format, and a file that suits it.
struct text_job {
  std::string_view format;
  std::string_view keys;
  label_kind labels;
  std::string_view sample;
};

constexpr std::array text_jobs{
    text_job{"csv", R"("label": "y", "numeric": ["n"], "categorical": ["c"])", label_kind::binary,
             "y,n,c\n1,0.5,a\n0,NA,\"b,\"\"\n\"\n"},
    text_job{"csv",
             R"("header": false, "label": 0, "numeric": [{"from": 1, "to": 2}],
                "numeric_transform": "log1p", "max_bad_rows": 3)",
             label_kind::number, "1.5\t-2\t1e3\r\n\r\n3\t\t?\r\n4\tx\t1\r\n"},
    text_job{"csv",
             R"("label": "y", "weight": "w", "numeric": ["n"], "categorical": ["c"],
                "numeric_transform": "standardize", "comment": "#")",
             label_kind::classes,
             "\xEF\xBB\xBFtitle\nY;w;c;n\n# note\na;1; x ;1,5\nb;2;\xC3\xA9;2"},
    text_job{"csv",
             R"("columns": ["c", "y"], "separator": "|", "label": "y", "categorical": ["c"],
                "label_values": {"no": 0, "yes": 1}, "encoding": "shift_jis")",
             label_kind::binary, "a|no\n\x88\x9F|yes\n"},
    text_job{"csv", R"("separator": "::", "label": 2, "categorical": [0, 1], "missing": ["-1"])",
             label_kind::binary, "7.0::\"a\\\"::b\"::0.25\n1.2e+07::e\xCC\x81::True\n"},
    text_job{"csv",
             R"("label": "y", "group": "t", "separator": "tab", "max_bad_rows": 3, "features": [
                {"name": "t", "type": "ids", "weights": "w", "pooling": "mean"},
                {"name": "s", "type": "sequence", "column": "t", "separator": " ", "length": 2},
                {"name": "w", "type": "vector", "dim": 2},
                {"name": "c", "type": "cross", "of": ["t", "s"]}])",
             label_kind::binary,
             "y\tt\tw\n1\ta|b\t1,2\n0\t['\\u00e9' \"c\"]\t[np.float32(0.5), 1e3]\n"},
    text_job{"csv",
             R"("label": "y", "separator": "tab", "max_bad_rows": 3, "features": [
                {"name": "d", "type": "time", "part": "weekday"},
                {"name": "n", "type": "bucket", "quantiles": 3}])",
             label_kind::binary,
             "y\td\tn\n1\t2024-01-31T22:05:00.5+01:00\t1\n0\tJan 5th, 2024 1:05 PM\t2.5\n"
             "1\t31/01/2024\t\n0\t1706738700\t-3\n"},
    text_job{"libsvm", R"("max_bad_rows": 0)", label_kind::binary,
             "+1:2 qid:3 7:0.5 2:1 # note\n-1 0:1e-3\n"},
    text_job{"libsvm", R"("max_bad_rows": 3)", label_kind::number, "0.5 1:2\r\n2\n3 x\n"},
    text_job{"libffm", R"("max_bad_rows": 0)", label_kind::binary, "1 0:5:1 2:9:0.5\n0 1:7:1\n"},
    text_job{"libffm", R"("max_bad_rows": 3)", label_kind::classes, "2 1:1:1\n5 0:2:1\n5 0:2\n"},
};

/// What layers take on trust.
void expect_well_formed(const batch& rows, const std::vector<source>& sources) {
  const auto finite = [](const std::vector<float>& values) {
    return std::ranges::all_of(values, [](float value) { return std::isfinite(value); });
  };
  expect(rows.labels.size() == rows.rows && rows.weights.size() == rows.rows,
         "each row has a label and a weight");
  expect(finite(rows.labels) && finite(rows.weights), "labels and weights are finite");
  for (std::size_t index = 0; index < sources.size(); ++index) {
    if (sources[index].is_feature && !std::ranges::binary_search(rows.wanted_features, index))
      continue;
    const shape& row_shape = sources[index].row_shape;
    if (sources[index].kind == source_kind::values) {
      expect(rows.sources.at(index).size() == rows.rows * element_count(row_shape) &&
                 finite(rows.sources[index]),
             "each row has all its values, and they are finite");
      continue;
    }
    const key_rows& keys = rows.keys.at(index);
    expect(keys.ends.size() == rows.rows && std::ranges::is_sorted(keys.ends) &&
               keys.first_of(rows.rows) == keys.entries.size(),
           "each row has a run of the keys");
    for (const key_entry& entry : keys.entries) {
      expect(entry.field < element_count(row_shape) && std::isfinite(entry.value),
             "a key has a known field and a finite value");
    }
  }
}

void stream_all(const preprocessor& model, const std::vector<std::filesystem::path>& files,
                bool labelled) {
  const auto stream = model.open(files, {.labelled = labelled});
  batch rows;
  for (std::uint32_t index = 0; index < model.sources().size(); ++index) {
    if (model.sources()[index].is_feature)
      rows.wanted_features.push_back(index);
  }
  std::vector<std::string> kept;
  while (stream->next(batch_rows, rows, kept))
    expect_well_formed(rows, model.sources());
}

void expect_reloadable(const preprocessor& model) {
  const std::string saved = model.to_json();
  std::shared_ptr<const preprocessor> loaded;
  expect(accepts([&] { loaded = load_preprocessor(saved); }) && loaded->to_json() == saved &&
             loaded->sources() == model.sources(),
         "preprocessing loads as it was saved");
}

job_data read_all(const std::string& keys, label_kind labels) {
  job_data data = open_data(section::parse("{" + keys + "}", "data"), {.labels = labels});
  batch_reader reader(data.train, {batch_rows, true}, 0, 1);
  batch rows;
  for (std::uint64_t left = batches_per_epoch(data.train->rows(), batch_rows); left-- > 0;) {
    expect(accepts([&] { reader.read(left, rows); }), "rows that passed the scan are read");
    expect_well_formed(rows, data.train->sources());
  }
  expect_reloadable(*data.preprocessing);
  return data;
}

job_data read_text(const text_job& job, const std::filesystem::path& file) {
  return read_all(
      fmt::format(R"("format": "{}", "train": "{}", {})", job.format, file.string(), job.keys),
      job.labels);
}

/// The preprocessing of a model that was trained on the job's sample.
const preprocessor& model_of(const text_job& job) {
  static std::map<const text_job*, std::shared_ptr<const preprocessor>> models;
  auto& model = models[&job];
  if (!model)
    model = read_text(job, scratch_file("sample", job.sample)).preprocessing;
  return *model;
}

std::vector<const text_job*> jobs_of(std::string_view format) {
  std::vector<const text_job*> jobs;
  for (const text_job& job : text_jobs) {
    if (job.format == format)
      jobs.push_back(&job);
  }
  return jobs;
}

/// The first byte picks the job, and the rest is the file.
void run_text(std::string_view format, std::string_view input) {
  if (input.empty())
    return;
  const auto jobs = jobs_of(format);
  const text_job& job = *jobs[static_cast<unsigned char>(input[0]) % jobs.size()];
  const preprocessor& model = model_of(job);
  const std::filesystem::path file = scratch_file("rows", input.substr(1));
  for (const bool labelled : {false, true})
    accepts([&] { stream_all(model, {file}, labelled); });
  read_text(job, file);
}

std::vector<std::string> text_seeds(std::string_view format) {
  std::vector<std::string> seeds;
  for (const text_job* job : jobs_of(format))
    seeds.push_back(static_cast<char>(seeds.size()) + std::string(job->sample));
  return seeds;
}

std::vector<std::string> csv_seeds() {
  std::vector<std::string> seeds = text_seeds("csv");
  seeds.push_back('\0' + gzipped(std::string(text_jobs[0].sample)));
  return seeds;
}

constexpr std::string_view two_by_two = R"({"sources":[{"name":"image","shape":[1,2,2]}]})";

/// The first byte is the length of the file of labels, which the file of images follows.
void run_idx(std::string_view input) {
  if (input.empty())
    return;
  const std::string_view labels = input.substr(1, static_cast<unsigned char>(input[0]));
  const idx_pair pair{scratch_file("images", input.substr(1 + labels.size())),
                      scratch_file("labels", labels)};
  static const auto model = load_preprocessor(two_by_two);
  accepts([&] { stream_all(*model, {pair.images}, false); });
  accepts([&] { stream_all(*model, {pair.images, pair.labels}, true); });
  read_all(R"("format": "idx", "train": )" + pair.json(), label_kind::classes);
}

std::vector<std::string> idx_seeds() {
  const std::string labels = idx_content({3}, "\1\4\2");
  const std::string start = static_cast<char>(labels.size()) + labels;
  const std::string images = idx_content({3, 2, 2}, "abcdefghijkl");
  return {start + images, start + gzipped(images)};
}

void run_preprocessing(std::string_view input) {
  const auto model = load_preprocessor(input);
  expect_reloadable(*model);
  static const auto samples = [] {
    std::vector files{scratch_file("images", idx_content({1, 2, 2}, "abcd"))};
    for (const text_job& job : text_jobs)
      files.push_back(scratch_file(fmt::format("sample-{}", files.size()), job.sample));
    return files;
  }();
  for (const std::filesystem::path& file : samples)
    accepts([&] { stream_all(*model, {file}, file != samples.front()); });
}

std::vector<std::string> preprocessing_seeds() {
  std::vector seeds{std::string(two_by_two)};
  for (const text_job& job : text_jobs)
    seeds.push_back(model_of(job).to_json());
  return seeds;
}

}  // namespace

std::vector<target> data_targets() {
  return {
      {"idx", run_idx, idx_seeds},
      {"csv", [](std::string_view input) { run_text("csv", input); }, csv_seeds},
      {"libsvm", [](std::string_view input) { run_text("libsvm", input); },
       [] { return text_seeds("libsvm"); }},
      {"libffm", [](std::string_view input) { run_text("libffm", input); },
       [] { return text_seeds("libffm"); }},
      {"preprocessing", run_preprocessing, preprocessing_seeds},
  };
}

}  // namespace troupe::internal::fuzz
