#include "learning/storage/stored_results.hpp"

#include <fstream>

#include "learning/base/file_io.hpp"
#include "learning/storage/run_files.hpp"

namespace troupe::internal {
namespace {

/// A line with the size of `metrics.jsonl`, and then the lines that follow those.
constexpr const char* metrics_tail = "metrics.tail";
constexpr std::uint64_t longest_tail = std::uint64_t{256} << 10U;

std::string tail_heading(std::uint64_t bytes_before) {
  return fmt::format("{}\n", bytes_before);
}

}  // namespace

void stored_results::replace(std::string_view name,
                             const std::function<bool(const std::string&)>& write_if) const {
  for (;;) {
    const std::string version = run_.objects().find(name).value_or(object_info{}).version;
    lease_->confirm();
    if (write_if(version))
      return;
  }
}

void stored_results::put(std::string_view name, const std::filesystem::path& file) const {
  replace(name, [&](const std::string& version) {
    return run_.objects().upload_if(name, file, version);
  });
}

void stored_results::put_text(std::string_view name, std::string_view text) const {
  const object_store objects = run_.objects();
  replace(name, [&](const std::string& version) {
    return (version.empty() ? objects.write_once(name, text)
                            : objects.write_if(name, text, version))
        .has_value();
  });
}

void stored_results::remove(std::string_view name) const {
  if (!run_.objects().find(name))
    return;
  lease_->confirm();
  run_.objects().remove(name);
}

void stored_results::put_metrics(const std::filesystem::path& file, bool whole) {
  const mapped_file lines(file);
  const std::string_view text = lines.text();
  if (!whole && text.size() == stored_bytes_)
    return;
  if (whole || whole_bytes_ < longest_tail || text.size() - whole_bytes_ > longest_tail) {
    put(run_files::metrics, file);
    if (whole || stored_bytes_ != whole_bytes_)
      remove(metrics_tail);
    whole_bytes_ = text.size();
  } else {
    put_text(metrics_tail, tail_heading(whole_bytes_).append(text.substr(whole_bytes_)));
  }
  stored_bytes_ = text.size();
}

void stored_results::fetch_metrics(const std::filesystem::path& file) const {
  const auto copied = run_.objects().download(run_files::metrics, file);
  if (!copied)
    return;
  const std::string tail = run_.objects().read(metrics_tail).value_or(object_part{}).bytes;
  if (const std::string heading = tail_heading(copied->size); tail.starts_with(heading))
    std::ofstream(file, std::ios::app) << tail.substr(heading.size());
}

}  // namespace troupe::internal
