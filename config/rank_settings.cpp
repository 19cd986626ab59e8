#include "config/rank_settings.hpp"

#include <limits>

#include "config/error.hpp"
#include "config/launcher.hpp"
#include "config/names.hpp"
#include "config/option_checks.hpp"
#include "config/setting_names.hpp"

namespace troupe::internal {
namespace {

/// Rabit's word for no tracker, and for no task id.
constexpr std::string_view rabit_none = "NULL";
constexpr std::uint16_t rabit_default_port = 9000;
constexpr int rabit_connect_attempts = 5;

class rank_reader {
 public:
  rank_reader(const given_settings& given, communicator_options& options)
      : given_(given), options_(options) {}

  void read() {
    if (const auto role = given_.find({"DMLC_ROLE"}); role && role->text != "worker")
      throw bad_input(R"({}: a rank must be a "worker", not "{}"; start no other roles)",
                      role->name, excerpt(role->text));
    if (const auto host = given_.find({"TROUPE_HOST"}))
      options_.host = parse_own_host(host->text, host->name);
    read_rank();
    read_task();
    read_size();
    read_tracker();
  }

 private:
  void read_rank() {
    const auto rank = given_.find({"TROUPE_RANK"});
    const auto hadoop_mode = given_.find({"rabit_hadoop_mode"});
    needs_hadoop_ = hadoop_mode && hadoop_mode->as_boolean();
    reads_hadoop_ = needs_hadoop_ || !rank;
    if (rank)
      launched_ = {"Troupe", rank->name,
                   static_cast<std::uint32_t>(rank->as_integer(0, largest_world_size - 1))};
    else
      launched_ = find_launcher();
    if (!launched_)
      return;
    if (launched_->rank >= largest_world_size)
      throw bad_input("{} is {}, but a world has at most {} ranks", launched_->rank_variable,
                      launched_->rank, largest_world_size);
    options_.rank = static_cast<int>(launched_->rank);
    options_.several_hosts = launched_->on_one_host == false;
  }

  /// Hadoop's variables count without `rabit_hadoop_mode` too, which only requires them.
  std::optional<given_setting> from_hadoop(std::string_view old_name,
                                           std::string_view new_name) const {
    const auto found = reads_hadoop_ ? given_.find({old_name, new_name}) : std::nullopt;
    if (needs_hadoop_ && !found)
      throw bad_input("rabit_hadoop_mode is on, but neither {} nor {} is set; run it under Hadoop",
                      old_name, new_name);
    return found;
  }

  void read_task() {
    task_ = given_.find({"DMLC_TASK_ID", "rabit_task_id"});
    const auto hadoop_task = from_hadoop("mapred_tip_id", "mapreduce_task_id");
    if (hadoop_task && !(task_ && task_->is_argument))
      task_ = hadoop_task;
    if (task_ && task_->text == rabit_none)
      task_.reset();
    if (task_ && !is_printable(task_->text))
      throw bad_input("{}: \"{}\" must hold no control character", task_->name,
                      excerpt(task_->text));
    if (task_)
      options_.task_id = task_->text;

    auto attempt = given_.find({"DMLC_NUM_ATTEMPT", "rabit_num_trial"});
    const auto hadoop_attempt = reads_hadoop_ ? given_.find({"mapred_task_id"}) : std::nullopt;
    if (hadoop_attempt && !(attempt && attempt->is_argument)) {
      attempt = hadoop_attempt;
      const auto last = attempt->text.rfind('_');
      if (last == std::string_view::npos)
        throw bad_input("{}: \"{}\" must end in _ and the attempt's number", attempt->name,
                        excerpt(attempt->text));
      attempt->text.remove_prefix(last + 1);
    }
    if (!attempt)
      attempt = given_.find({"TORCHELASTIC_RESTART_COUNT"});
    if (attempt)
      options_.attempt = attempt->as_integer(0, std::numeric_limits<int>::max());
  }

  void take_size(const std::optional<given_setting>& value) {
    if (!value)
      return;
    const int size = value->as_integer(1, largest_world_size);
    if (options_.size && *options_.size != size)
      throw bad_input("{} is {}, but {} is {}; make them agree", value->name, size, size_name_,
                      *options_.size);
    options_.size = size;
    size_name_ = value->name;
    options_.given_names[setting::world_size] = value->name;
  }

  void read_size() {
    if (launched_ && launched_->size)
      take_size(given_setting{launched_->size_variable, std::to_string(*launched_->size)});
    else if (launched_ && !given_.find({"TROUPE_RANK"}) && !given_.find({"RANK"}))
      take_size(given_.find({"WORLD_SIZE"}));
    take_size(given_.find({setting::world_size}));
    auto expected = given_.find({"rabit_world_size"});
    // It is Rabit's way to say that the size is unknown.
    if (expected && expected->text == "-1")
      expected.reset();
    take_size(expected);
    const auto hadoop_size = from_hadoop("mapred_map_tasks", "mapreduce_job_maps");
    if (!(expected && expected->is_argument))
      take_size(hadoop_size);
    if (launched_ && options_.size && options_.rank >= options_.size)
      throw bad_input("{} is {}, but must be below {}, which is {}", launched_->rank_variable,
                      launched_->rank, size_name_, *options_.size);
  }

  void read_tracker() {
    auto uri = given_.find({"DMLC_TRACKER_URI", "rabit_tracker_uri"});
    const auto port = given_.find({"DMLC_TRACKER_PORT", "rabit_tracker_port"});
    auto own = given_.find({"TROUPE_TRACKER"});
    if (port && !uri)
      throw bad_input("{} is set, but DMLC_TRACKER_URI is not; set both, or neither", port->name);
    if (uri && own && uri->is_argument != own->is_argument)
      (uri->is_argument ? own : uri).reset();
    if (uri && uri->text != rabit_none) {
      options_.tracker = to_string(rabit_tracker(*uri, port));
      options_.connect_attempts = options_.connect_attempts.value_or(rabit_connect_attempts);
      return;
    }
    const auto where =
        own ? std::optional{parse_tracker_address(own->text, own->name)} : std::nullopt;
    if (launched_)
      host_on_rank_0(*launched_, where);
    else if (where)
      options_.tracker = to_string(*where);
    else if (uri)
      options_.size.reset();
    else if (task_ || options_.size > 1)
      throw bad_input(
          "{0} is set, but no tracker is; set TROUPE_TRACKER, or use `troupe launch`. To run "
          "alone, unset {0}",
          task_ ? task_->name : size_name_);
  }

  static address rabit_tracker(const given_setting& uri, const std::optional<given_setting>& port) {
    address where = parse_address(uri.text, uri.name);
    if (port) {
      const int number = port->as_integer(1, std::numeric_limits<std::uint16_t>::max());
      if (where.port != 0 && where.port != number)
        throw bad_input("{} has the port {}, but {} is {}; give only one", uri.name, where.port,
                        port->name, number);
      where.port = static_cast<std::uint16_t>(number);
    }
    if (where.port == 0)
      where.port = rabit_default_port;
    return parse_tracker_address(to_string(where), uri.name);
  }

  void host_on_rank_0(const launcher_rank& launched, std::optional<address> where) {
    if (!options_.size)
      throw bad_input(
          "{} gives a rank, but nothing gives the count of ranks; set TROUPE_WORLD_SIZE",
          launched.rank_variable);
    if (*options_.size == 1)
      return;
    if (!where && !launched.tracker)
      throw bad_input(
          "{} makes this rank {} of {}, but nothing gives the Tracker's address; set "
          "TROUPE_TRACKER to HOST:PORT, a free port on rank 0's host",
          launched.rank_variable, launched.rank, *options_.size);
    if (!where) {
      where = launched.tracker;
      // The launcher names the machine even then, and an address beyond loopback would need TLS.
      if (launched.on_one_host == true && options_.host.empty())
        where->host = "127.0.0.1";
    }
    options_.tracker = to_string(*where);
    options_.rank_0_hosts_tracker = true;
  }

  const given_settings& given_;
  communicator_options& options_;
  std::optional<launcher_rank> launched_;
  std::optional<given_setting> task_;
  std::string_view size_name_;
  bool needs_hadoop_ = false;
  bool reads_hadoop_ = false;
};

}  // namespace

void read_rank_settings(const given_settings& given, communicator_options& options) {
  rank_reader(given, options).read();
}

}  // namespace troupe::internal
