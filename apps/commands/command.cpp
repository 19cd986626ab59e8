#include "apps/commands/command.hpp"

#include <CLI/App.hpp>
#include <CLI/Config.hpp>
#include <CLI/Formatter.hpp>
#include <algorithm>
#include <cstdlib>
#include <string_view>

#include "actors/runtime/log.hpp"
#include "config/error.hpp"
#include "config/given_settings.hpp"
#include "library/version.hpp"

namespace troupe::internal {
namespace {

std::string not_empty(const std::string& value) {
  return value.empty() ? "must not be empty" : "";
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

}  // namespace

void command_option::required() const {
  option_->required();
}

void command_option::needs(command_option other) const {
  option_->needs(other.option_);
}

command_option command_parser::flag(const std::string& name, bool& target,
                                    const std::string& help) {
  return command_option(parser_.add_flag(name, target, help));
}

command_option command_parser::add_text(const std::string& name, const std::string& kind,
                                        const std::string& help,
                                        const std::function<void(const std::string&)>& store) {
  return command_option(parser_.add_option_function<std::string>(name, store, help)
                            ->type_name(kind)
                            ->check(not_empty));
}

command_option command_parser::texts(const std::string& name, const std::string& kind,
                                     std::vector<std::string>& target, const std::string& help) {
  return command_option(parser_.add_option(name, target, help)->type_name(kind)->check(not_empty));
}

void command_parser::repeated(const std::string& name, const std::string& kind,
                              std::vector<std::string>& target, const std::string& help) {
  parser_.add_option(name, target, help)->type_name(kind)->allow_extra_args(false);
}

void command_parser::choice(const std::string& name, const std::vector<std::string>& choices,
                            std::string& target, const std::string& help) {
  parser_.add_option(name, target, help)->check(CLI::IsMember(choices));
}

// CLI11's own conversion would read 010 as 8.
command_option command_parser::count(const std::string& name, int least, int most, int& target,
                                     const std::string& help) {
  return add_text(name, "N", help, [name, least, most, &target](const std::string& value) {
    target = given_setting{name, value}.as_integer(least, most);
  });
}

void command_parser::in_range(const std::string& name, int least, int most, int& target,
                              const std::string& help) {
  parser_.add_option(name, target, help)->check(CLI::Range(least, most));
}

void command_parser::words_after_dashes(std::vector<std::string>& target,
                                        std::vector<std::string>& unknown) {
  after_dashes_ = &target;
  parser_.allow_extras();
  parser_.callback([this, &unknown] { unknown = parser_.remaining(); });
}

void command_parser::footer(const std::string& text) {
  parser_.footer(text);
}

command_parser& command_parser::subcommand(const std::string& name, const std::string& help) {
  parser_.require_subcommand(1);
  return subcommands_.emplace_back(*parser_.add_subcommand(name, help));
}

/// The whole program's parser.
class command_line {
 public:
  explicit command_line(std::span<const command_type> types) {
    program_.set_version_flag("--version", fmt::format("troupe {}", version()));
    program_.require_subcommand(0, 1);
    program_.footer(
        "Exit status: 0 done, 1 failed while running, 2 bad usage, job file or data, "
        "128 + the signal when stopped.");
    for (const command_type& type : types) {
      type.declare(commands_.emplace_back(*program_.add_subcommand(type.name, type.help)));
      complete(commands_.back());
    }
  }

  int run(std::span<char*> words) {
    words = take_words_after_dashes(words);
    try {
      program_.parse(static_cast<int>(words.size()), words.data());
    } catch (const CLI::Success& request) {
      return program_.exit(request);
    } catch (const CLI::ParseError& mistake) {
      throw bad_input("{}; see troupe --help", mistake.what());
    }
    read_log_variables();
    for (const command_parser* const command : runnable_) {
      if (command->parser_.parsed())
        return command->body_();
    }
    throw bad_input("no command was given\n\n{}", program_.help());
  }

 private:
  void complete(command_parser& command) {
    for (command_parser& inner : command.subcommands_)
      complete(inner);
    if (command.subcommands_.empty()) {
      add_log_options(command.parser_);
      runnable_.push_back(&command);
    }
  }

  /// Returns the others. CLI11 must not see those words, since it gives some of them a meaning.
  std::span<char*> take_words_after_dashes(std::span<char*> words) const {
    const auto dashes = std::find(words.begin(), words.end(), std::string_view("--"));
    for (const command_parser& command : commands_) {
      if (command.after_dashes_ != nullptr && dashes != words.end() && words.size() > 1 &&
          command.parser_.get_name() == words[1]) {
        command.after_dashes_->assign(dashes + 1, words.end());
        return {words.begin(), dashes};
      }
    }
    return words;
  }

  CLI::App program_{"Troupe trains models across processes and machines.", "troupe"};
  std::list<command_parser> commands_;
  std::vector<const command_parser*> runnable_;
};

int run_command_line(std::span<const command_type> commands, std::span<char*> words) {
  return command_line(commands).run(words);
}

}  // namespace troupe::internal
