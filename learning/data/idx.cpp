// The `idx` format: a file of images and a file of labels, as MNIST has, kept in memory as bytes.

#include <xxhash.h>

#include <algorithm>
#include <optional>
#include <utility>

#include "learning/data/formats.hpp"
#include "learning/data/idx_file.hpp"
#include "learning/kernels/vectorised.hpp"

namespace troupe::internal {
namespace {

constexpr std::uint32_t rows_per_block = 1024;
constexpr std::size_t cache_line_bytes = 64;

/// Divides, since multiplying by 1/255 rounds some bytes differently from PyTorch.
TROUPE_VECTORISED void scale_to_unit(const std::uint8_t* bytes, std::size_t count, float* out) {
#pragma omp simd
  for (std::size_t index = 0; index < count; ++index)
    out[index] = static_cast<float>(bytes[index]) / 255.0F;
}

/// A file that the job names.
struct named_file {
  /// Such as `data.train.images`.
  std::string key;
  std::filesystem::path path;

  error refuse(std::string_view reason) const {
    return bad_input("{}: {}: {}", key, path.string(), reason);
  }

  /// Runs an action whose errors name the file, and adds the key to them.
  template <class Action>
  auto with_key(Action action) const {
    try {
      return action();
    } catch (const error& cause) {
      throw error(cause.kind(), fmt::format("{}: {}", key, cause.what()));
    }
  }
};

struct named_pair {
  named_file images;
  named_file labels;
};

named_pair read_names(section options) {
  named_pair names{{options.path() + ".images", options.file("images")},
                   {options.path() + ".labels", options.file("labels")}};
  options.finish();
  return names;
}

/// Images and labels whose headers agree. Their elements are still unread.
struct open_pair {
  explicit open_pair(named_pair files);

  named_pair names;
  idx_file images;
  idx_file labels;
  shape row_shape;
};

open_pair::open_pair(named_pair files)
    : names(std::move(files)),
      images(names.images.with_key([&] { return idx_file(names.images.path); })),
      labels(names.labels.with_key([&] { return idx_file(names.labels.path); })),
      row_shape(images.dimensions().begin() + 1, images.dimensions().end()) {
  const bool labels_are_a_list = labels.dimensions().size() == 1;
  if (row_shape.empty() && !labels_are_a_list)
    throw names.images.refuse("holds labels; the images and the labels are swapped");
  if (row_shape.empty() || row_shape.size() > 3) {
    throw names.images.refuse(fmt::format("has shape {}, but images need 2, 3 or 4 dimensions",
                                          format_shape(images.dimensions())));
  }
  if (!labels_are_a_list) {
    throw names.labels.refuse(fmt::format("has shape {}, but labels need one dimension",
                                          format_shape(labels.dimensions())));
  }
  if (labels.dimensions()[0] != images.dimensions()[0]) {
    throw names.labels.refuse(fmt::format("has {} labels, but {} has {} images",
                                          labels.dimensions()[0], names.images.path.string(),
                                          images.dimensions()[0]));
  }
  if (row_shape.size() == 2)
    row_shape.insert(row_shape.begin(), 1);
}

class idx_dataset final : public dataset {
 public:
  explicit idx_dataset(open_pair& files)
      : labels_file_(files.names.labels),
        sources_{{"image", files.row_shape}},
        row_bytes_(element_count(files.row_shape)),
        labels_(files.names.labels.with_key([&] { return files.labels.read_elements(); })),
        images_(files.names.images.with_key([&] { return files.images.read_elements(); })),
        block_rows_(labels_.size() / rows_per_block, rows_per_block),
        fingerprint_(hash(images_, hash(labels_, hash(files.row_shape, 0)))) {
    if (labels_.size() % rows_per_block != 0)
      block_rows_.push_back(static_cast<std::uint32_t>(labels_.size() % rows_per_block));
  }

  const std::vector<source>& sources() const override { return sources_; }
  const std::vector<std::uint32_t>& block_rows() const override { return block_rows_; }
  std::uint64_t fingerprint() const override { return fingerprint_; }
  std::uint64_t resident_bytes() const override { return images_.size() + labels_.size(); }

  void require_labels_below(std::int64_t classes) const override {
    const auto bad = std::ranges::find_if(labels_, [&](auto label) { return label >= classes; });
    if (bad == labels_.end())
      return;
    throw labels_file_.refuse(fmt::format(
        "row {} has label {}, but the model has {} classes (0 to {}); these labels need a last "
        "layer of {} units",
        bad - labels_.begin() + 1, *bad, classes, classes - 1, std::ranges::max(labels_) + 1));
  }

  void read(std::span<const row_location> rows, batch& out) const override {
    out.rows = rows.size();
    out.sources.resize(1);
    out.sources[0].resize(rows.size() * row_bytes_);
    out.labels.resize(rows.size());
    out.weights.assign(rows.size(), 1.0F);
    for (std::size_t slot = 0; slot < rows.size(); ++slot) {
      if (slot + 1 < rows.size())
        prefetch(number_of(rows[slot + 1]));
      const std::size_t row = number_of(rows[slot]);
      scale_to_unit(&images_[row * row_bytes_], row_bytes_, &out.sources[0][slot * row_bytes_]);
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

  /// The CPU cannot guess where a shuffled row begins. It follows a long one by itself.
  void prefetch(std::size_t row) const {
    const std::size_t count = std::min(row_bytes_, 16 * cache_line_bytes);
    for (std::size_t offset = 0; offset < count; offset += cache_line_bytes)
      __builtin_prefetch(&images_[row * row_bytes_ + offset]);
  }

  named_file labels_file_;
  std::vector<source> sources_;
  std::size_t row_bytes_;
  std::vector<std::uint8_t> labels_;
  std::vector<std::uint8_t> images_;
  std::vector<std::uint32_t> block_rows_;
  std::uint64_t fingerprint_;
};

}  // namespace

job_data open_idx(section& options, const data_request& /*request*/) {
  const named_pair train_names = read_names(options.child("train"));
  std::optional<named_pair> test_names;
  if (options.has("test"))
    test_names = read_names(options.child("test"));
  options.finish();

  // Every header is checked first, since unpacking the images is what takes time.
  open_pair train(train_names);
  if (!test_names)
    return {std::make_shared<idx_dataset>(train), nullptr};
  open_pair test(*test_names);
  if (test.row_shape != train.row_shape) {
    throw test.names.images.refuse(fmt::format("has rows of shape {}, but {} has rows of shape {}",
                                               format_shape(test.row_shape), train.names.images.key,
                                               format_shape(train.row_shape)));
  }
  return {std::make_shared<idx_dataset>(train), std::make_shared<idx_dataset>(test)};
}

}  // namespace troupe::internal
