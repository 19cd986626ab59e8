#include "learning/data/read_ahead.hpp"

#include <algorithm>
#include <array>
#include <condition_variable>
#include <exception>
#include <mutex>
#include <string>
#include <system_error>
#include <thread>
#include <utility>

#include "learning/data/globs.hpp"
#include "learning/store/any_path.hpp"

namespace troupe::internal {
namespace {

class stream_read_ahead final : public row_stream {
 public:
  explicit stream_read_ahead(std::unique_ptr<row_stream> stream) : stream_(std::move(stream)) {}

  ~stream_read_ahead() override {
    change([this] { is_ending_ = true; });
    if (reader_.joinable())
      reader_.join();
  }

  bool next(std::size_t most, batch& out, std::vector<std::string>& kept) override {
    if (!std::exchange(has_begun_, true))
      begin(most, out);
    if (!reader_.joinable())
      return stream_->next(most, out, kept);
    wait_until([this] { return taken_ < filled_; });
    slot& ready = slots_[taken_ % slots_.size()];
    skipped_rows_ = ready.skipped_rows;
    if (ready.problem)
      std::rethrow_exception(ready.problem);
    if (!ready.has_rows) {
      out = ready.rows;
      kept.clear();
      return false;
    }
    std::swap(out, ready.rows);
    std::swap(kept, ready.kept);
    change([this] { ++taken_; });
    return true;
  }

  std::uint64_t skipped_rows() const override {
    return reader_.joinable() ? skipped_rows_ : stream_->skipped_rows();
  }

 private:
  /// What one call of the stream gave.
  struct slot {
    batch rows;
    std::vector<std::string> kept;
    bool has_rows = false;
    std::uint64_t skipped_rows = 0;
    std::exception_ptr problem;
  };

  void begin(std::size_t most, const batch& like) {
    for (slot& each : slots_)
      each.rows.wanted_features = like.wanted_features;
    try {
      reader_ = std::thread(&stream_read_ahead::read_all, this, most);
    } catch (const std::system_error&) {
      // The caller's thread can do it all.
      return;
    }
  }

  void read_all(std::size_t most) {
    for (bool has_rows = true; has_rows;) {
      if (!wait_until([this] { return filled_ - taken_ < slots_.size(); }))
        return;
      slot& free = slots_[filled_ % slots_.size()];
      try {
        has_rows = stream_->next(most, free.rows, free.kept);
      } catch (...) {
        free.problem = std::current_exception();
        has_rows = false;
      }
      free.has_rows = has_rows;
      free.skipped_rows = stream_->skipped_rows();
      change([this] { ++filled_; });
    }
  }

  void change(auto edit) {
    const std::lock_guard lock(mutex_);
    edit();
    changed_.notify_all();
  }

  /// Returns false if the stream is being destroyed.
  bool wait_until(auto holds) {
    std::unique_lock lock(mutex_);
    changed_.wait(lock, [&] { return is_ending_ || holds(); });
    return !is_ending_;
  }

  std::unique_ptr<row_stream> stream_;
  bool has_begun_ = false;
  /// As of the last batch that was taken.
  std::uint64_t skipped_rows_ = 0;

  std::mutex mutex_;
  std::condition_variable changed_;
  /// Those from `taken_` up to `filled_` are the caller's, and the others the reader's.
  std::array<slot, 3> slots_;
  std::size_t taken_ = 0;
  std::size_t filled_ = 0;
  bool is_ending_ = false;
  std::thread reader_;
};

}  // namespace

std::unique_ptr<row_stream> open_reading_ahead(const preprocessor& format,
                                               const std::vector<std::filesystem::path>& files,
                                               stream_options options) {
  std::unique_ptr<row_stream> stream = format.open(files, std::move(options));
  // A thread that waits for a pipe's writer could not be ended.
  const bool never_waits = std::ranges::all_of(files, [](const std::filesystem::path& path) {
    return is_s3(path) || std::ranges::all_of(expand_folders({&path, 1}), can_be_read_again);
  });
  if (!never_waits)
    return stream;
  return read_ahead(std::move(stream));
}

std::unique_ptr<row_stream> read_ahead(std::unique_ptr<row_stream> stream) {
  return std::make_unique<stream_read_ahead>(std::move(stream));
}

}  // namespace troupe::internal
