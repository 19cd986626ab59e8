#include "learning/storage/run_label.hpp"

#include <absl/strings/escaping.h>

#include <algorithm>
#include <nlohmann/json.hpp>
#include <sstream>

#include "learning/net/graph/stored_defaults.hpp"
#include "learning/storage/run_checkpoints.hpp"
#include "learning/storage/run_files.hpp"
#include "learning/storage/run_record.hpp"

namespace troupe::internal {
namespace {

namespace fs = std::filesystem;
using nlohmann::json;

template <class Convert>
glob_matches convert_paths(const glob_matches& globs, Convert convert) {
  glob_matches converted;
  for (const auto& [pattern, files] : globs)
    std::ranges::transform(files, std::back_inserter(converted[convert(pattern)]), convert);
  return converted;
}

/// A path need not be UTF-8, and JSON must be.
glob_matches escaped(const glob_matches& globs) {
  return convert_paths(globs, [](const std::string& path) { return absl::CEscape(path); });
}

glob_matches unescaped(const glob_matches& globs) {
  return convert_paths(globs, [](const std::string& text) {
    std::string path;
    return absl::CUnescape(text, &path) ? path : text;
  });
}

/// The hash in 16 hexadecimal digits, a space, and the count. Empty for none.
std::string origin_text(const std::optional<run_origin>& origin) {
  return origin ? fmt::format("{:016x} {}", origin->paths_hash, origin->earlier_updates) : "";
}

std::optional<run_origin> parse_origin(const std::string& text) {
  run_origin origin;
  std::istringstream in(text);
  in >> std::hex >> origin.paths_hash >> std::dec >> origin.earlier_updates;
  return in ? std::optional{origin} : std::nullopt;
}

std::string preprocessing_in(const json& label, const run_place& run) {
  if (label.contains("preprocessing"))
    return label["preprocessing"];
  const std::string stored = newest_manifest(run).value_or(manifest{}).preprocessing;
  return stored.empty() ? "{}" : stored;
}

std::optional<std::string> read_label_text(const run_place& run) {
  if (!run.is_folder()) {
    auto stored = run.objects().read(label_key(run));
    return stored ? std::optional{std::move(stored->bytes)} : std::nullopt;
  }
  std::error_code ignored;
  if (!fs::exists(run.path() / run_files::label, ignored))
    return std::nullopt;
  return std::string(mapped_file(run.path() / run_files::label).text());
}

}  // namespace

run_kind kind_of(const job_identity& identity) {
  return identity.contains("the count of ranks") ? run_kind::program : run_kind::job;
}

std::string label_text(const run_label& label) {
  const json content = {{"format", 2},
                        {"id", label.id},
                        {"identity", label.identity},
                        {"globs", escaped(label.globs)},
                        {"preprocessing", label.preprocessing},
                        {"origin", origin_text(label.origin)}};
  return content.dump(2) + "\n";
}

void write_run_label(const fs::path& folder, const run_label& label) {
  const fs::path staged = folder / fmt::format("{}.new", run_files::label);
  file_writer out(staged);
  out.write(label_text(label));
  out.sync_and_close();
  move_into_place(staged, folder / run_files::label);
  sync_folder(folder);
}

std::optional<run_label> read_run_label(const run_place& run) {
  const auto text = read_label_text(run);
  if (!text)
    return std::nullopt;
  try {
    const json label = json::parse(*text);
    return run_label{label.at("id"), with_defaults(label.at("identity").get<job_identity>()),
                     unescaped(label.value("globs", glob_matches{})), preprocessing_in(label, run),
                     parse_origin(label.value("origin", ""))};
  } catch (const json::exception&) {
    throw bad_input(
        "{} is damaged or not Troupe's; restore it, choose another --out, or start over with "
        "--fresh",
        (run.path() / run_files::label).string());
  }
}

void require_same_job(const run_place& run, const job_identity& identity) {
  const auto label = read_run_label(run);
  if (!label || label->identity == identity)
    return;
  const bool has_model = kind_of(label->identity) == run_kind::job &&
                         kind_of(identity) == run_kind::job && newest_checkpoint_step(run);
  throw bad_input(
      "{} holds another job: {}. Choose another --out{}, or start over with --fresh", run.string(),
      describe_difference(identity, "here", label->identity, "in the folder"),
      has_model ? " (with this folder as train.continue_from, to keep what it has learnt)" : "");
}

}  // namespace troupe::internal
