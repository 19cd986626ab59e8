#include "config/address.hpp"
#include "config/job.hpp"
#include "config/units.hpp"
#include "tests/fuzz/targets.hpp"

namespace troupe::internal::fuzz {
namespace {

constexpr std::string_view full_job = R"(// A comment.
{
  "cluster": {"workers": 2, "servers": 1, "exchange": "servers", "failure_timeout": "1m30s",
              "nodes": [{"name": "a", "host": "127.0.0.1", "port": 1, "roles": ["server"]}, {}]},
  "data": {"format": "csv", "train": ["a.csv"]},
  "model": {"layers": [{"type": "relu"}, {"name": "b", "type": "add", "inputs": ["x", "y"]}],
            "loss": "mse"},
  "train": {"epochs": 2, "steps": 9, "batch_size": 8, "seed": 1, "shuffle": false,
            "optimizer": {"type": "sgd", "lr": 1e-1}, "init_from": ["../a", "b"],
            "checkpoint": {"every": "5s"}, "report": {"every": 3, "after": 1}}
})";

void run_job(std::string_view input) {
  parse_job(input, "/jobs");
}

void run_setting(std::string_view input) {
  parse_job(full_job, "/jobs", {.settings = {std::string(input)}});
}

void run_size(std::string_view input) {
  const std::uint64_t bytes = parse_size(input, "size");
  expect(bytes > 0 && !format_size(bytes).empty(), "a size is positive, and prints");
}

void run_duration(std::string_view input) {
  const std::string printed = format_duration(parse_duration(input, "duration"));
  expect(accepts([&] { parse_duration(printed, "duration"); }), "a printed duration is read");
}

void run_address(std::string_view input) {
  const address parsed = parse_address(input, "address");
  address again;
  accepts([&] { again = parse_address(to_string(parsed), "address"); });
  expect(again == parsed, "a printed address is read back as itself");
}

using texts = std::vector<std::string>;

}  // namespace

std::vector<target> config_targets() {
  return {
      {"job", run_job, [] { return texts{std::string(full_job)}; }},
      {"setting", run_setting,
       [] {
         return texts{"cluster.nodes=3", "model.layers[1].name=c", R"(data={"a": [1]})"};
       }},
      {"size", run_size,
       [] {
         return texts{"256MB", "1.5 GiB", "7"};
       }},
      {"duration", run_duration,
       [] {
         return texts{"500ms", "1h30m", "1.5 s"};
       }},
      {"address", run_address,
       [] {
         return texts{"127.0.0.1:80", "[::1]:8", "localhost"};
       }},
  };
}

}  // namespace troupe::internal::fuzz
