// What a model keeps of the `idx` format, which is only the shape of an image, and how it reads
// new images.

#include "learning/data/idx/idx_preprocessor.hpp"

#include <algorithm>
#include <optional>
#include <utility>

#include "learning/data/idx/idx_file.hpp"

namespace troupe::internal {
namespace {

/// No model takes more in one row, and a count of such rows in bytes cannot overflow.
constexpr std::int64_t most_image_bytes = std::int64_t{1} << 32U;

void append_images(std::span<const std::uint8_t> bytes, std::size_t rows, batch& out) {
  std::vector<float>& values = out.sources.at(0);
  const std::size_t first = values.size();
  values.resize(first + bytes.size());
  scale_to_unit(bytes, values.data() + first);
  out.rows += rows;
  out.labels.resize(out.rows, 0.0F);
  out.weights.resize(out.rows, 1.0F);
}

class idx_stream final : public row_stream {
 public:
  idx_stream(shape row_shape, std::vector<std::filesystem::path> files,
             const stream_options& options)
      : row_shape_(std::move(row_shape)),
        files_(std::move(files)),
        labelled_(options.labelled && options.reads_labels),
        skips_labels_(options.labelled && !options.reads_labels),
        note_(options.note) {}

  bool next(std::size_t most, batch& out, std::vector<std::string>& kept) override {
    out.clear(1);
    kept.clear();
    while (out.rows < most && (has_rows() || open_next())) {
      const std::size_t count = std::min(most - out.rows, images_->rows_left());
      images_->read_rows(count, bytes_);
      append_images(bytes_, count, out);
      if (labelled_) {
        labels_->read_rows(count, bytes_);
        std::ranges::copy(bytes_, std::span{out.labels}.last(count).begin());
      }
    }
    return out.rows > 0;
  }

  std::uint64_t skipped_rows() const override { return 0; }

 private:
  bool has_rows() const { return images_ && images_->rows_left() > 0; }

  bool open_next() {
    if (opened_ == files_.size())
      return false;
    const std::filesystem::path& file = files_[opened_++];
    const bool follows_images = images_.has_value();
    images_.emplace(file);
    if (skips_labels_ && follows_images && images_->dimensions().size() == 1) {
      if (note_)
        note_(fmt::format("{}: holds labels, which this model does not need", file.string()));
      images_.reset();
      return open_next();
    }
    if (labelled_)
      labels_.emplace(files_[opened_++]);
    const shape found = image_shape(*images_, labels_ ? &*labels_ : nullptr);
    if (found != row_shape_) {
      throw bad_input("{}: has rows of shape {}, but the model takes rows of shape {}",
                      file.string(), format_shape(found), format_shape(row_shape_));
    }
    if (labelled_)
      require_labels_of(*images_, *labels_);
    return true;
  }

  shape row_shape_;
  std::vector<std::filesystem::path> files_;
  bool labelled_;
  /// Whether a file of labels may follow each file of images, unread.
  bool skips_labels_;
  note_sink note_;
  std::size_t opened_ = 0;
  std::optional<idx_file> images_;
  std::optional<idx_file> labels_;
  /// Kept for its memory.
  std::vector<std::uint8_t> bytes_;
};

class idx_preprocessor final : public preprocessor {
 public:
  idx_preprocessor(shape row_shape, reading_rules rules)
      : preprocessor(rules), sources_{{"image", std::move(row_shape)}} {}

  std::string_view name() const override { return idx_format_name; }
  const std::vector<source>& sources() const override { return sources_; }
  std::vector<task_label> task_labels() const override { return {{.name = "label"}}; }
  std::vector<std::string> columns() const override { return {}; }

  std::string json_members() const override {
    return fmt::format(R"("sources":[{{"name":"image","shape":[{}]}}])",
                       fmt::join(row_shape(), ","));
  }

  void append(const raw_row& row, batch& out) const override {
    if (!row.cells.empty() || !row.features.empty())
      throw bad_input("the model takes an image, but the row has cells or features");
    if (row.image.size() != element_count(row_shape())) {
      throw bad_input("image: has {} bytes, but the model takes {}, in the shape {}",
                      row.image.size(), element_count(row_shape()), format_shape(row_shape()));
    }
    append_images(row.image, 1, out);
  }

  std::unique_ptr<row_stream> open(std::vector<std::filesystem::path> files,
                                   stream_options options) const override {
    options.settings.finish();
    if (!options.keep.empty())
      throw bad_input("cannot keep \"{}\": IDX files have no columns", options.keep.front());
    if (options.labelled && options.reads_labels && files.size() % 2 != 0) {
      throw bad_input("{}: has no file of labels after it; name IDX files in pairs: IMAGES LABELS",
                      files.back().string());
    }
    return std::make_unique<idx_stream>(row_shape(), std::move(files), options);
  }

 private:
  const shape& row_shape() const { return sources_[0].row_shape; }

  std::vector<source> sources_;
};

shape read_shape(section& image) {
  if (image.holds_list("shape")) {
    for (const std::size_t rank : {3, 1}) {
      try {
        return image.integers("shape", rank, {1, most_image_bytes});
      } catch (const error&) {
        // A section tells a list's length only by refusing another.
      }
    }
  }
  throw image.refuse("shape", "expected a list of 1 or 3 positive integers");
}

}  // namespace

std::shared_ptr<preprocessor> make_idx_preprocessor(shape row_shape, reading_rules rules) {
  return std::make_shared<idx_preprocessor>(std::move(row_shape), rules);
}

std::shared_ptr<preprocessor> load_idx_preprocessor(section& saved, reading_rules rules) {
  std::vector<section> sources = saved.children("sources");
  saved.finish();
  if (sources.size() != 1 || sources[0].text("name") != "image")
    throw saved.refuse("sources", "expected one source, named \"image\"");
  shape row_shape = read_shape(sources[0]);
  sources[0].finish();
  if (!holds_at_most(row_shape, most_image_bytes))
    throw sources[0].refuse("shape", "is larger than any model's input");
  return make_idx_preprocessor(std::move(row_shape), rules);
}

}  // namespace troupe::internal
