// The `idx` format: a file of images and a file of labels, as MNIST has, kept in memory as bytes.

#include <xxhash.h>

#include <algorithm>
#include <optional>
#include <utility>

#include "learning/base/prefetch.hpp"
#include "learning/base/under_key.hpp"
#include "learning/data/formats.hpp"
#include "learning/data/idx/idx_file.hpp"
#include "learning/data/idx/idx_preprocessor.hpp"
#include "learning/data/row_split.hpp"

namespace troupe::internal {
namespace {

namespace idx_keys {
constexpr path_option images{"images", "Images of unsigned bytes."};
constexpr path_option labels{"labels", "Class numbers from 0. Required if the loss needs labels.",
                             optional_key};
constexpr auto files = shared_as(
    "idx_files", object_option{"", "A pair of IDX files, plain or compressed.", {images, labels}});
constexpr auto train = with_key("train", "The images to train on.", files);
constexpr auto validation =
    with_key("validation", "The images for validation and early stopping.", files, optional_key);
constexpr auto test = with_key("test", "The images to test on.", files, optional_key);
}  // namespace idx_keys

constexpr std::uint32_t rows_per_block = 1024;
constexpr std::size_t prefetched_image_bytes = 1024;

/// A file that the job names.
struct named_file {
  /// Such as `data.train.images`.
  std::string key;
  std::filesystem::path path;

  error refuse(std::string_view reason) const {
    return bad_input("{}: {}: {}", key, path.string(), reason);
  }

  idx_file open() const {
    return under_key(key, [&] {
      idx_file file(path);
      file.require_fits_memory();
      return file;
    });
  }

  std::vector<std::uint8_t> read_all(idx_file& file) const {
    std::vector<std::uint8_t> elements;
    under_key(key, [&] { file.read_rows(file.rows_left(), elements); });
    return elements;
  }
};

struct named_pair {
  named_file images;
  /// None if the loss needs no labels.
  std::optional<named_file> labels;
};

named_pair read_names(section options, label_kind kind) {
  named_pair names{{options.path_of(idx_keys::images), idx_keys::images.read(options)}};
  // The key is valid even where the loss needs no labels.
  options.has(idx_keys::labels);
  if (kind != label_kind::none)
    names.labels = {options.path_of(idx_keys::labels), idx_keys::labels.read(options)};
  options.finish();
  return names;
}

std::optional<named_pair> read_names_if_given(section& data, std::string_view set,
                                              label_kind kind) {
  return data.has(set) ? std::optional{read_names(data.child(set), kind)} : std::nullopt;
}

/// Images and labels whose headers agree. Their elements are still unread.
struct open_pair {
  explicit open_pair(named_pair files)
      : names(std::move(files)),
        images(names.images.open()),
        labels(names.labels ? std::optional{names.labels->open()} : std::nullopt) {
    const idx_file* const given_labels = labels ? &*labels : nullptr;
    row_shape = under_key(names.images.key, [&] { return image_shape(images, given_labels); });
    if (labels)
      under_key(names.labels->key, [&] { require_labels_of(images, *labels); });
  }

  void require_shape(const shape& other, std::string_view whose) const {
    if (row_shape != other) {
      throw names.images.refuse(fmt::format("has rows of shape {}, but {} has rows of shape {}",
                                            format_shape(row_shape), whose, format_shape(other)));
    }
  }

  /// Zeros if there is no file of them. Comes before the images are read.
  std::vector<std::uint8_t> read_labels() {
    return labels ? names.labels->read_all(*labels) : std::vector<std::uint8_t>(images.rows_left());
  }

  named_pair names;
  idx_file images;
  std::optional<idx_file> labels;
  shape row_shape;
};

std::optional<open_pair> open_like(const open_pair& train, const std::optional<named_pair>& names) {
  if (!names)
    return std::nullopt;
  open_pair files(*names);
  files.require_shape(train.row_shape, train.names.images.key);
  return files;
}

class idx_dataset final : public dataset {
 public:
  idx_dataset(open_pair& files, const lineage& origin)
      : labels_file_(files.names.labels.value_or(named_file{})),
        label_kind_(origin.request().labels),
        rules_(origin.rules()),
        sources_{{"image", files.row_shape}},
        row_bytes_(element_count(files.row_shape)),
        labels_(files.read_labels()),
        images_(files.names.images.read_all(files.images)),
        block_rows_(labels_.size() / rows_per_block, rows_per_block),
        fingerprint_(hash(images_, hash(labels_, hash(files.row_shape, 0)))) {
    if (labels_.size() % rows_per_block != 0)
      block_rows_.push_back(static_cast<std::uint32_t>(labels_.size() % rows_per_block));
  }

  const std::vector<source>& sources() const override { return sources_; }
  const std::vector<std::uint32_t>& block_rows() const override { return block_rows_; }
  bool has_unit_weights() const override { return true; }
  std::uint64_t fingerprint() const override { return fingerprint_; }
  std::uint64_t resident_bytes() const override { return images_.size() + labels_.size(); }

  /// The rows are in memory, so a shuffle may mix them all.
  std::uint32_t window_rows() const override {
    const auto all = static_cast<std::uint32_t>(rules_ == reading_rules::verbatim ? 0 : rows());
    return std::max(all, dataset::window_rows());
  }

  void add_to(history_scan& history, const row_split& split) const {
    for (std::size_t row = 0; row < labels_.size(); ++row) {
      history.add(XXH3_64bits_withSeed(&images_[row * row_bytes_], row_bytes_, labels_[row]),
                  split.part_of(row) == data_part::train);
    }
  }

  void require_labels_below(std::int64_t classes) const override {
    const auto bad = std::ranges::find_if(labels_, [&](auto label) { return label >= classes; });
    if (bad == labels_.end())
      return;
    if (label_kind_ == label_kind::binary) {
      throw labels_file_.refuse(fmt::format(
          "row {} has label {}, but binary_cross_entropy needs 0 or 1; use cross_entropy for more "
          "classes",
          bad - labels_.begin() + 1, *bad));
    }
    throw labels_file_.refuse(fmt::format(
        "row {} has label {}, but the model has {} classes (0 to {}); these labels need a last "
        "layer of {} units",
        bad - labels_.begin() + 1, *bad, classes, classes - 1, std::ranges::max(labels_) + 1));
  }

  void read(std::span<const row_location> rows, batch& out) const override {
    out.rows = rows.size();
    out.sources.resize(1);
    out.keys.assign(1, {});
    out.sources[0].resize(rows.size() * row_bytes_);
    out.labels.resize(rows.size());
    out.label_count = 1;
    out.weights.assign(rows.size(), 1.0F);
    const std::size_t prefetched_bytes = std::min(row_bytes_, prefetched_image_bytes);
    for (std::size_t slot = 0; slot < rows.size(); ++slot) {
      if (slot + 1 < rows.size())
        prefetch(&images_[number_of(rows[slot + 1]) * row_bytes_], prefetched_bytes);
      const std::size_t row = number_of(rows[slot]);
      scale_to_unit({&images_[row * row_bytes_], row_bytes_}, &out.sources[0][slot * row_bytes_]);
      out.labels[slot] = labels_[row];
    }
  }

 private:
  template <class Element>
  static std::uint64_t hash(const std::vector<Element>& elements, std::uint64_t earlier) {
    return XXH3_64bits_withSeed(elements.data(), elements.size() * sizeof(Element), earlier);
  }

  static std::size_t number_of(row_location location) {
    return std::size_t{location.block} * rows_per_block + location.row;
  }

  named_file labels_file_;
  label_kind label_kind_;
  reading_rules rules_;
  std::vector<source> sources_;
  std::size_t row_bytes_;
  std::vector<std::uint8_t> labels_;
  std::vector<std::uint8_t> images_;
  std::vector<std::uint32_t> block_rows_;
  std::uint64_t fingerprint_;
};

job_data open_idx(section& options, const lineage& origin) {
  const data_request& request = origin.request();
  const named_pair train_names = read_names(options.child(idx_keys::train), request.labels);
  const auto validation_names = read_names_if_given(options, idx_keys::validation, request.labels);
  const auto test_names = read_names_if_given(options, idx_keys::test, request.labels);
  const row_split split(options, origin.split_seed());
  options.finish();

  // Every header is checked first, since unpacking the images is what takes time.
  open_pair train(train_names);
  auto validation = open_like(train, validation_names);
  auto test = open_like(train, test_names);
  if (origin.continues()) {
    train.require_shape(origin.earlier()->sources()[0].row_shape,
                        "the run that this one continues");
  }

  const auto training = std::make_shared<idx_dataset>(train, origin);
  const auto preprocessing = make_idx_preprocessor(train.row_shape, origin.rules());
  history_scan history = origin.begin_history();
  training->add_to(history, split);
  origin.end_history(history, split, *preprocessing);

  job_data data{.train = training, .preprocessing = preprocessing};
  if (validation)
    data.validation = std::make_shared<idx_dataset>(*validation, origin);
  if (test)
    data.test = std::make_shared<idx_dataset>(*test, origin);
  split.apply(data);
  return data;
}

}  // namespace

data_format idx_data_format() {
  return {.name = idx_format_name,
          .description = "MNIST's format, which gives the source image, scaled to 0..1.",
          .options = {idx_keys::train, idx_keys::validation, idx_keys::test},
          .open = open_idx,
          .load = load_idx_preprocessor};
}

}  // namespace troupe::internal
