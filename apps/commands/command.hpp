#pragma once

// A command is a file in this folder that returns a `command_type`, and a line in `apps/main.cpp`.
//
// These classes stand between the commands and CLI11, whose header is so slow to compile that only
// `command.cpp` includes it.

#include <functional>
#include <list>
#include <memory>
#include <span>
#include <string>
#include <vector>

// NOLINTNEXTLINE(readability-identifier-naming): the library's name.
namespace CLI {
class App;
class Option;
}  // namespace CLI

namespace troupe::internal {

/// An option or a positional argument, once it is declared.
class command_option {
 public:
  explicit command_option(CLI::Option* option) : option_(option) {}

  void required() const;

  /// It may be given only together with `other`.
  void needs(command_option other) const;

 private:
  CLI::Option* option_;
};

/// Takes the declarations of one command. A `name` without a dash is a positional argument, and
/// `kind` is what the help calls its value. A target keeps its value unless the option is given.
class command_parser {
 public:
  explicit command_parser(CLI::App& parser) : parser_(parser) {}

  /// Says what the command does, and returns the arguments that `body` will get, for the options to
  /// fill in. `body` returns the exit status, or throws `troupe::error`.
  template <class Arguments>
  Arguments& runs(int (*body)(const Arguments&)) {
    const auto arguments = std::make_shared<Arguments>();
    body_ = [body, arguments] { return body(*arguments); };
    return *arguments;
  }

  void runs(int (*body)()) { body_ = body; }

  command_option flag(const std::string& name, bool& target, const std::string& help);

  /// An empty text is refused: an unset shell variable must not pass for an absent option.
  template <class Text>
  command_option text(const std::string& name, const std::string& kind, Text& target,
                      const std::string& help) {
    return add_text(name, kind, help, [&target](const std::string& value) { target = value; });
  }

  /// A positional argument that takes all remaining words, none of which may be empty.
  command_option texts(const std::string& name, const std::string& kind,
                       std::vector<std::string>& target, const std::string& help);

  /// An option that takes one text each time that it is given.
  void repeated(const std::string& name, const std::string& kind, std::vector<std::string>& target,
                const std::string& help);

  void choice(const std::string& name, const std::vector<std::string>& choices, std::string& target,
              const std::string& help);

  /// A decimal number, which is checked as the library's settings are.
  command_option count(const std::string& name, int least, int most, int& target,
                       const std::string& help);

  /// A number whose bounds the help shows.
  void in_range(const std::string& name, int least, int most, int& target, const std::string& help);

  /// Takes the words after `--` as they are. Those before it that are no option go to `unknown`.
  void words_after_dashes(std::vector<std::string>& target, std::vector<std::string>& unknown);

  /// Replaces the last lines of the help.
  void footer(const std::string& text);

  /// One of a command's subcommands must follow its name. It has no body of its own.
  command_parser& subcommand(const std::string& name, const std::string& help);

 private:
  friend class command_line;

  command_option add_text(const std::string& name, const std::string& kind, const std::string& help,
                          const std::function<void(const std::string&)>& store);

  CLI::App& parser_;
  std::function<int()> body_;
  std::vector<std::string>* after_dashes_ = nullptr;
  std::list<command_parser> subcommands_;
};

struct command_type {
  std::string name;
  std::string help;
  void (*declare)(command_parser& parser) = nullptr;
};

/// Runs the command that the arguments of `main` name, and returns its exit status.
int run_command_line(std::span<const command_type> commands, std::span<char*> words);

}  // namespace troupe::internal
