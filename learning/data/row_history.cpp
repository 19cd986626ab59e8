#include "learning/data/row_history.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <charconv>
#include <utility>

namespace troupe::internal {
namespace {

constexpr std::size_t marks_kept = 48;
constexpr std::size_t jobs_kept = 32;

/// The hash of a run is a polynomial in this, so that a row can join and leave it.
constexpr std::uint64_t run_factor = 0x9E3779B97F4A7C15;

constexpr std::uint64_t power_of_factor(std::size_t exponent) {
  return exponent == 0 ? 1 : run_factor * power_of_factor(exponent - 1);
}

constexpr std::size_t hash_digits = 16;
constexpr std::size_t mark_digits = hash_digits + 8;

std::string marks_text(const std::vector<row_mark>& marks) {
  std::string text;
  for (const row_mark& mark : marks)
    text += fmt::format("{:016x}{:08x}", mark.hash, mark.trained);
  return text;
}

std::vector<row_mark> read_marks(section& saved, std::string_view key) {
  const std::string text = saved.text(key);
  if (text.size() % mark_digits != 0 || text.size() > marks_kept * mark_digits ||
      text.find_first_not_of("0123456789abcdef") != std::string::npos)
    throw saved.refuse(key, "is no list of marks");
  std::vector<row_mark> marks(text.size() / mark_digits);
  for (const char* digits = text.data(); row_mark & mark : marks) {
    std::from_chars(digits, digits + hash_digits, mark.hash, 16);
    std::from_chars(digits + hash_digits, digits + mark_digits, mark.trained, 16);
    digits += mark_digits;
  }
  return marks;
}

}  // namespace

row_history history_from_saved(section& saved, std::string_view key) {
  row_history history;
  for (section& job : saved.children(key)) {
    history.push_back({read_marks(job, "runs"), read_marks(job, "rows")});
    job.finish();
  }
  return history;
}

std::string history_to_json(const row_history& history) {
  std::vector<std::string> entries(history.size());
  std::ranges::transform(history, entries.begin(), [](const job_marks& job) {
    return fmt::format(R"({{"runs":"{}","rows":"{}"}})", marks_text(job.runs),
                       marks_text(job.rows));
  });
  return fmt::format("[{}]", fmt::join(entries, ","));
}

void history_scan::sampler::add(std::uint64_t hash, std::uint32_t trained) {
  const auto note = [trained](occurrences& seen) {
    ++seen.count;
    seen.ever_trained |= trained;
    seen.always_trained &= trained;
  };
  if (!sought.empty() && hash <= sought.rbegin()->first) {
    if (const auto found = sought.find(hash); found != sought.end())
      note(found->second);
  }
  if (least.size() == marks_kept && hash > least.rbegin()->first)
    return;
  note(least[hash]);
  if (least.size() > marks_kept)
    least.erase(std::prev(least.end()));
}

std::vector<row_mark> history_scan::sampler::unique_marks() const {
  std::vector<row_mark> marks;
  for (const auto& [hash, seen] : least) {
    if (seen.count == 1)
      marks.push_back({hash, seen.ever_trained});
  }
  return marks;
}

history_scan::history_scan(row_history earlier) : earlier_(std::move(earlier)) {
  for (const job_marks& job : earlier_) {
    for (const row_mark& mark : job.runs)
      runs_.sought.try_emplace(mark.hash);
    for (const row_mark& mark : job.rows)
      rows_.sought.try_emplace(mark.hash);
  }
}

void history_scan::add(std::uint64_t hash, bool trains) {
  rows_.add(hash, trains ? 1 : 0);
  // Sorted data with few distinct rows has runs that other data has too, by chance.
  if (length_ > 0 && hash == recent_[(length_ - 1) % run_rows]) {
    recent_ = {};
    length_ = run_hash_ = 0;
  }
  const std::uint64_t leaving = std::exchange(recent_[length_++ % run_rows], hash);
  constexpr std::uint64_t oldest_factor = power_of_factor(run_rows);
  run_hash_ = run_hash_ * run_factor + hash - leaving * oldest_factor;
  run_trained_ = run_trained_ << 1U | (trains ? 1U : 0U);
  if (length_ >= run_rows)
    runs_.add(run_hash_, run_trained_);
}

history_scan::crossings history_scan::count_crossings() const {
  // An earlier row recurs by chance about twice as often as this job's rows repeat each other.
  const std::size_t repeated = rows_.least.size() - rows_.unique_marks().size();
  const std::size_t beyond_chance = marks_kept / 6 + 4 * repeated;
  crossings found;
  const auto count = [&found](std::uint32_t before, std::uint32_t trains, std::uint32_t held_out) {
    found.held_out_now_train += (~before & trains) != 0 ? 1 : 0;
    found.trained_now_held_out += (before & held_out) != 0 ? 1 : 0;
  };
  for (const job_marks& job : earlier_) {
    for (const row_mark& mark : job.runs) {
      const occurrences& seen = runs_.sought.at(mark.hash);
      count(mark.trained, seen.ever_trained, ~seen.always_trained);
    }
    const auto recurs = [&](const row_mark& mark) { return rows_.sought.at(mark.hash).count > 0; };
    if (static_cast<std::size_t>(std::ranges::count_if(job.rows, recurs)) < beyond_chance)
      continue;
    for (const row_mark& mark : job.rows) {
      if (const occurrences& seen = rows_.sought.at(mark.hash); seen.count > 0)
        count(mark.trained, seen.always_trained, ~seen.ever_trained);
    }
  }
  return found;
}

row_history history_scan::marks() const {
  row_history jobs{{runs_.unique_marks(), rows_.unique_marks()}};
  // Where rows repeat, or are few, one that recurs proves nothing.
  if (8 * jobs.front().rows.size() < 7 * marks_kept)
    jobs.front().rows.clear();
  for (job_marks job : earlier_) {
    std::erase_if(job.runs, [&](row_mark mark) { return runs_.sought.at(mark.hash).count > 0; });
    std::erase_if(job.rows, [&](row_mark mark) { return rows_.sought.at(mark.hash).count > 0; });
    if (jobs.size() < jobs_kept && job.runs.size() + job.rows.size() > 0)
      jobs.push_back(std::move(job));
  }
  return jobs;
}

}  // namespace troupe::internal
