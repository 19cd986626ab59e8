#include "actors/monitor/trace_file.hpp"

#include <gtest/gtest.h>

#include <fstream>
#include <nlohmann/json.hpp>

#include "tests/support/scratch.hpp"

namespace troupe::internal {
namespace {

using namespace std::chrono_literals;

class tracing : public testing::Test {
 protected:
  tracing() { begin_trace(path); }

  /// The names of the spans. It throws unless the file is whole JSON.
  std::vector<std::string> spans() const {
    std::vector<std::string> names;
    for (const auto& event : nlohmann::json::parse(contents_of(path))) {
      if (event.at("ph") == "X")
        names.push_back(event.at("name"));
    }
    return names;
  }

  static std::vector<trace_span> one(const std::string& name) {
    return {{worker_at{3}, 0, name, 5ms, 1500ns}};
  }

  const scratch_folder folder;
  const std::filesystem::path path = folder / "trace.json";
};

TEST_F(tracing, is_whole_after_every_call_and_keeps_names_as_text) {
  EXPECT_TRUE(spans().empty());
  const std::string odd = "\"}]\n\\";
  trace_file file(path, {odd});
  EXPECT_TRUE(file.add(0, one(odd)));
  EXPECT_EQ(spans(), std::vector{odd});
  const auto events = nlohmann::json::parse(contents_of(path));
  EXPECT_EQ(events.at(1).at("args").at("name"), odd);
  EXPECT_EQ(events.at(2).at("args").at("name"), "worker 3");
  EXPECT_EQ(events.back().at("ts"), 5000);
  EXPECT_EQ(events.back().at("dur"), 1.5);
}

TEST_F(tracing, goes_on_after_a_writer_that_was_killed_at_any_byte) {
  trace_file(path, {"only"}).add(0, one("first"));
  const std::size_t whole = contents_of(path).size();
  trace_file(path, {"only"}).add(0, one("cut"));
  const std::string longer = contents_of(path);
  for (std::size_t size = whole; size <= longer.size(); ++size) {
    std::ofstream(path) << longer.substr(0, size);
    ASSERT_TRUE(trace_file(path, {"only"}).add(0, one("last")));
    ASSERT_EQ(spans().front(), "first");
    ASSERT_EQ(spans().back(), "last");
  }
}

TEST_F(tracing, ends_whole_at_its_limit) {
  trace_file file(path, {"only"}, 2000);
  std::size_t taken = 0;
  while (file.add(0, one("span")))
    ASSERT_LT(++taken, 100U);
  EXPECT_GT(taken, 0U);
  EXPECT_EQ(spans().size(), taken);
}

TEST_F(tracing, replaces_only_a_trace) {
  trace_file(path, {"only"}).add(0, one("old"));
  begin_trace(path);
  EXPECT_TRUE(spans().empty());

  std::ofstream(path) << "precious";
  EXPECT_THROW(begin_trace(path), error);
  EXPECT_EQ(contents_of(path), "precious");
  EXPECT_THROW(begin_trace(folder.path()), error);
}

}  // namespace
}  // namespace troupe::internal
