#include <fcntl.h>
#include <unistd.h>

#include <CLI/App.hpp>
#include <CLI/Config.hpp>
#include <CLI/Formatter.hpp>
#include <algorithm>
#include <csignal>
#include <cstdlib>
#include <functional>

#include "apps/commands/commands.hpp"
#include "apps/launcher/exit_status.hpp"
#include "config/given_settings.hpp"
#include "config/option_checks.hpp"
#include "learning/scoring/result_lines.hpp"
#include "library/version.hpp"

namespace troupe::internal {
namespace {

using command = std::function<int()>;

/// An unset shell variable gives an empty argument, which must not pass for an absent one.
std::string not_empty(const std::string& value) {
  return value.empty() ? "must not be empty" : "";
}

CLI::Option* add_value(CLI::App& parser, const std::string& name, const std::string& kind,
                       const std::function<void(const std::string&)>& store,
                       const std::string& help) {
  return parser.add_option_function<std::string>(name, store, help)
      ->type_name(kind)
      ->check(not_empty);
}

template <class Target>
auto into(Target& target) {
  return [&target](const std::string& value) { target = value; };
}

/// They set the log's variables, which the programs that `launch` starts inherit.
void add_log_options(CLI::App& parser) {
  const auto add = [&parser](const char* name, const char* variable, const char* help,
                             const std::vector<std::string>& choices) {
    const auto store = [variable](const std::string& value) {
      ::setenv(variable, value.c_str(), 1);
    };
    // At once, so that a mistake elsewhere in the command line is reported in the form asked for.
    parser.add_option_function<std::string>(name, store, help)
        ->check(CLI::IsMember(choices))
        ->trigger_on_parse();
  };
  add("--log-level", log_level_variable, "The least that is logged (info)",
      {"debug", "info", "warning", "error"});
  add("--log-format", log_format_variable, "With json, one object a line (text)", {"text", "json"});
}

void add_job_options(CLI::App& parser, job_arguments& job) {
  add_value(parser, "JOB", "FILE", into(job.file), "The job file")->required();
  add_value(parser, "--cluster", "FILE", into(job.overrides.cluster_file),
            "Replaces the job's cluster section");
  parser
      .add_option("--set", job.overrides.settings,
                  "Changes a key of the job; VALUE is JSON, or else a string. Repeatable")
      ->type_name("KEY=VALUE")
      ->allow_extra_args(false);
}

void add_run(CLI::App& program, command& chosen) {
  const auto arguments = std::make_shared<run_arguments>();
  CLI::App& parser = *program.add_subcommand("run", "Train a job, or resume it");
  add_job_options(parser, arguments->job);
  add_value(parser, "--out", "DIR", into(arguments->out),
            "The folder for the model, metrics and checkpoints")
      ->required();
  parser.add_flag("--fresh", arguments->fresh, "Removes the run in DIR, and starts over");
  auto* const node = add_value(parser, "--node", "NAME", into(arguments->node),
                               "Runs only this node, or with auto that of the launcher's rank");
  add_value(parser, "--listen", "HOST[:PORT]", into(arguments->listen),
            "Where the node listens (its host and port in the job)")
      ->needs(node);
  add_value(parser, "--advertise", "HOST[:PORT]", into(arguments->advertise),
            "Where the other nodes reach it (where it listens)")
      ->needs(node);
  // A job's paths may hold ${NAME}. What such a variable holds is taken as it is.
  const auto keep_trace = [](const std::string& file) {
    ::setenv("TROUPE_TRACE_FILE", file.c_str(), 1);
  };
  auto* const trace = add_value(parser, "--trace", "FILE", keep_trace,
                                "Writes a timeline of all actors, which Perfetto opens");
  parser.callback([&chosen, arguments, trace] {
    if (trace->count() > 0)
      arguments->job.overrides.settings.emplace_back("telemetry.trace=${TROUPE_TRACE_FILE}");
    chosen = [arguments] { return run_command(*arguments); };
  });
}

void add_check(CLI::App& program, command& chosen) {
  const auto arguments = std::make_shared<check_arguments>();
  CLI::App& parser = *program.add_subcommand(
      "check", "Check a job, its data and its addresses, and print its plan, without training");
  add_job_options(parser, arguments->job);
  parser.add_flag("--graphviz", arguments->graphviz,
                  "Prints only the partitioned graph, in the DOT language");
  parser.callback(
      [&chosen, arguments] { chosen = [arguments] { return check_command(*arguments); }; });
}

void add_data(CLI::App& program, command& chosen) {
  const auto arguments = std::make_shared<job_arguments>();
  CLI::App& parser = *program.add_subcommand(
      "data", "Print how a job's data is read: format, columns, row counts and first rows");
  add_job_options(parser, *arguments);
  parser.callback(
      [&chosen, arguments] { chosen = [arguments] { return data_command(*arguments); }; });
}

void add_scoring_options(CLI::App& parser, scoring_arguments& scoring) {
  add_value(parser, "MODEL", "PATH", into(scoring.model), "A model file, or a run's folder")
      ->required();
  parser.add_option("FILE", scoring.files, "Rows in the model's format; - is standard input")
      ->type_name("FILE")
      ->check(not_empty)
      ->required();
  parser
      .add_option("--set", scoring.settings,
                  "Says how the files are written, as in data.max_bad_rows=10. Repeatable")
      ->type_name("data.KEY=VALUE")
      ->allow_extra_args(false);
}

void add_predict(CLI::App& program, command& chosen) {
  const auto arguments = std::make_shared<predict_arguments>();
  CLI::App& parser = *program.add_subcommand("predict", "Write a model's results for each row");
  add_scoring_options(parser, arguments->scoring);
  add_value(parser, "--keep", "COLUMNS", into(arguments->keep),
            "Columns to copy to the output, by name or index from 0, with commas between them");
  parser
      .add_option("--format", arguments->format,
                  "With jsonl, kept cells stay exactly as they are (csv)")
      ->check(
          CLI::IsMember(std::vector<std::string>(result_formats.begin(), result_formats.end())));
  parser.callback(
      [&chosen, arguments] { chosen = [arguments] { return predict_command(*arguments); }; });
}

void add_eval(CLI::App& program, command& chosen) {
  const auto arguments = std::make_shared<scoring_arguments>();
  CLI::App& parser =
      *program.add_subcommand("eval", "Print a model's metrics on labelled rows, as JSON");
  add_scoring_options(parser, *arguments);
  parser.callback(
      [&chosen, arguments] { chosen = [arguments] { return eval_command(*arguments); }; });
}

void add_export(CLI::App& program, command& chosen) {
  const auto arguments = std::make_shared<export_arguments>();
  CLI::App& parser = *program.add_subcommand(
      "export", "Write a run's latest model to a file, whether or not the run has finished");
  add_value(parser, "RUN", "DIR", into(arguments->model),
            "A run's folder, or one of its checkpoints")
      ->required();
  add_value(parser, "FILE", "FILE", into(arguments->file), "The model file to write")->required();
  parser.callback(
      [&chosen, arguments] { chosen = [arguments] { return export_command(*arguments); }; });
}

void add_target(CLI::App& parser, std::string& target) {
  add_value(parser, "JOB", "DIR|URL", into(target), "A run's folder, or a node's telemetry URL")
      ->required();
}

void add_status(CLI::App& program, command& chosen) {
  const auto arguments = std::make_shared<status_arguments>();
  CLI::App& parser = *program.add_subcommand(
      "status", "Say how a job is doing and what holds it up, with every node, actor and link");
  add_target(parser, arguments->target);
  parser.add_flag("--json", arguments->json, "Prints all figures as JSON");
  parser.callback(
      [&chosen, arguments] { chosen = [arguments] { return status_command(*arguments); }; });
}

void add_top(CLI::App& program, command& chosen) {
  const auto target = std::make_shared<std::string>();
  CLI::App& parser = *program.add_subcommand("top", "Show a job's status live, until it ends");
  add_target(parser, *target);
  parser.callback([&chosen, target] { chosen = [target] { return top_command(*target); }; });
}

/// CLI11's own conversion would read 010 as 8.
template <class Number>
CLI::Option* add_count(CLI::App& parser, const std::string& name, Number& target, int least,
                       int most, const std::string& help) {
  const auto store = [name, &target, least, most](const std::string& text) {
    target = static_cast<Number>(given_setting{name, text}.as_integer(least, most));
  };
  return add_value(parser, name, "N", store, help);
}

void add_rank_count(CLI::App& parser, int& ranks) {
  add_count(parser, "-n", ranks, 1, largest_world_size, "The count of ranks")->required();
}

void add_world_options(CLI::App& parser, world_arguments& world) {
  add_rank_count(parser, world.ranks);
  add_value(parser, "--out", "DIR", into(world.out),
            "The folder that keeps the checkpoints, so that a later start resumes");
  parser.add_flag("--fresh", world.fresh, "Removes the checkpoints in DIR, and starts over");
}

/// `words` are those after `--`, which CLI11 must not see: it gives some words a meaning.
void add_launch(CLI::App& program, command& chosen, const std::vector<std::string>& words) {
  const auto arguments = std::make_shared<launch_arguments>();
  CLI::App& parser = *program.add_subcommand(
      "launch", "Run N ranks of a program that uses the library, and restart those that die");
  add_world_options(parser, arguments->world);
  add_count(parser, "--max-restarts", arguments->max_restarts, 0, 1'000'000,
            "How many deaths to recover from without a new checkpoint (10)");
  parser.footer(
      "The program and its arguments follow --, as in: troupe launch -n 4 -- ./kmeans 50");
  parser.allow_extras();
  parser.callback([&chosen, &parser, &words, arguments] {
    if (parser.remaining_size() > 0)
      throw bad_input("launch has no option \"{}\"; the program and its arguments go after --",
                      parser.remaining().front());
    if (words.empty())
      throw bad_input("launch needs a program, as in: troupe launch -n 4 -- ./program");
    arguments->program = words;
    chosen = [arguments] { return launch_command(*arguments); };
  });
}

void add_tracker(CLI::App& program, command& chosen) {
  const auto arguments = std::make_shared<tracker_arguments>();
  CLI::App& parser = *program.add_subcommand(
      "tracker", "Run a Tracker alone, for ranks that something else starts");
  add_world_options(parser, arguments->world);
  add_value(parser, "--listen", "HOST[:PORT]", into(arguments->listen),
            "Where it listens; port 0 takes a free one (127.0.0.1:9000)");
  parser.callback(
      [&chosen, arguments] { chosen = [arguments] { return tracker_command(*arguments); }; });
}

void add_bench(CLI::App& program, command& chosen) {
  const auto arguments = std::make_shared<bench_arguments>();
  CLI::App& parser =
      *program.add_subcommand("bench", "Time a collective on this machine")
           ->require_subcommand(1)
           ->add_subcommand("allreduce", "Time checked float32 sums over N processes");
  add_rank_count(parser, arguments->ranks);
  add_value(parser, "--bytes", "LIST", into(arguments->bytes), "Buffer sizes, as in 8,64k,16MB")
      ->required();
  parser.add_option("--transport", arguments->transport, "With tcp, no shared memory (auto)")
      ->check(CLI::IsMember({"auto", "tcp"}));
  parser
      .add_option("--buffers", arguments->buffers,
                  "Shared ones come from the communicator's allocator (ordinary)")
      ->check(CLI::IsMember({"ordinary", "shared"}));
  parser.add_option("--algorithm", arguments->algorithm, "With auto, the size decides (auto)")
      ->check(CLI::IsMember({"auto", "ring", "tree"}));
  parser.add_flag("--json", arguments->json, "Prints a list of {bytes, median_us}");
  parser.callback(
      [&chosen, arguments] { chosen = [arguments] { return bench_command(*arguments); }; });
}

void add_certs(CLI::App& program, command& chosen) {
  const auto arguments = std::make_shared<certs_arguments>();
  CLI::App& parser =
      *program.add_subcommand("certs", "Make a private authority and a node certificate for TLS");
  add_value(parser, "DIR", "DIR", into(arguments->folder), "The folder to name in cluster.tls")
      ->required();
  parser.add_option("--days", arguments->days, "How long they are valid (3650)")
      ->check(CLI::Range(1, 36500));
  parser.callback(
      [&chosen, arguments] { chosen = [arguments] { return certs_command(*arguments); }; });
}

int run_program(int argc, char** argv) {
  CLI::App program("Troupe trains models across processes and machines.", "troupe");
  program.set_version_flag("--version", std::string("troupe ") + version());
  program.require_subcommand(0, 1);
  program.footer(
      "Exit status: 0 done, 1 failed while running, 2 bad usage, job file or data, "
      "128 + the signal when stopped.");
  const bool launches = argc > 1 && std::string_view(argv[1]) == "launch";
  char** const end = argv + argc;
  char** const own_end = launches ? std::find(argv, end, std::string_view("--")) : end;
  const std::vector<std::string> launched(own_end == end ? end : own_end + 1, end);
  command chosen;
  add_run(program, chosen);
  add_check(program, chosen);
  add_data(program, chosen);
  add_predict(program, chosen);
  add_eval(program, chosen);
  add_export(program, chosen);
  add_status(program, chosen);
  add_top(program, chosen);
  add_launch(program, chosen, launched);
  add_tracker(program, chosen);
  add_bench(program, chosen);
  add_certs(program, chosen);
  for (CLI::App* const parser : program.get_subcommands({})) {
    const auto inner = parser->get_subcommands({});
    add_log_options(inner.empty() ? *parser : *inner.front());
  }
  try {
    program.parse(static_cast<int>(own_end - argv), argv);
  } catch (const CLI::Success& request) {
    return program.exit(request);
  } catch (const CLI::ParseError& mistake) {
    throw bad_input("{}; see troupe --help", mistake.what());
  }
  read_log_variables();
  if (!chosen)
    throw bad_input("no command was given\n\n{}", program.help());
  return chosen();
}

}  // namespace
}  // namespace troupe::internal

int main(int argc, char** argv) {
  // A file or socket that took the number of a closed standard stream would receive the log.
  for (int stream = STDIN_FILENO; stream <= STDERR_FILENO; ++stream) {
    if (::fcntl(stream, F_GETFD) < 0)
      ::open("/dev/null", O_RDWR);
  }
  // A closed pipe or a file size limit is then an error to report, and not a silent death.
  std::signal(SIGPIPE, SIG_IGN);
  std::signal(SIGXFSZ, SIG_IGN);
  return troupe::internal::exit_status_of(
      [&] { return troupe::internal::run_program(argc, argv); });
}
