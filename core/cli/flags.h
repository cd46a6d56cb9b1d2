// Command lines. CLI11 does the parsing, behind this header because it is slow to compile.

#pragma once

#include <absl/strings/numbers.h>

#include <cmath>
#include <cstdint>
#include <filesystem>
#include <functional>
#include <initializer_list>
#include <limits>
#include <memory>
#include <optional>
#include <string>
#include <type_traits>
#include <utility>
#include <vector>

#include "core/status.h"

namespace CLI {
class App;
class Option;
}  // namespace CLI

namespace splatd {

// A flag that has been declared, for saying more about it.
class Flag {
 public:
  explicit Flag(CLI::Option* option) : option_(option) {}

  Flag Required();
  Flag Repeated();  // A positional takes any number of values; a named flag may be given again.
  Flag ValueName(const std::string& name);    // For the help: "FILE", "HOST:PORT".
  Flag Default(const std::string& text);      // For the help only.
  Flag Environment(const std::string& name);  // The variable to read when the flag is not given.
  Flag Needs(Flag other);
  Flag Excludes(Flag other);

 private:
  CLI::Option* option_;
};

// The flags of a program or of one of its commands. `names` is "-o,--output", or "INPUT" for a
// positional. A value is left as it is unless its flag is given, and must outlive the parsing.
class Flags {
 public:
  using Parser = std::function<absl::Status(const std::string& text)>;

  explicit Flags(CLI::App* app) : app_(app) {}

  // `parse` is called with each value given. Its error is shown after the flag's name.
  Flag Custom(const std::string& names, Parser parse, const std::string& help);
  Flag Switch(const std::string& names, bool* value, const std::string& help);
  Flag Switch(const std::string& names, std::function<void()> given, const std::string& help);
  Flag ByteSize(const std::string& names, uint64_t* value, const std::string& help);

  // T is std::string or std::filesystem::path, or a std::optional or std::vector of one.
  template <typename T>
  Flag Text(const std::string& names, T* value, const std::string& help) {
    const auto parse = [value](const std::string& text) {
      // As from a variable that is not set, which must not pass for leaving the flag out.
      if (text.empty() && std::is_same_v<T, std::filesystem::path>) {
        return absl::InvalidArgumentError("the path is empty");
      }
      if constexpr (std::is_assignable_v<T&, std::string>) {
        *value = text;
      } else {
        value->emplace_back(text);
      }
      return absl::OkStatus();
    };
    Flag flag = Custom(names, parse, help);
    if constexpr (std::is_same_v<T, std::string>) flag.Default(*value);
    return std::is_assignable_v<T&, std::string> ? flag : flag.Repeated();
  }

  // T is a 32-bit or 64-bit integer, float or double. Both limits are allowed values.
  template <typename T>
  Flag Number(const std::string& names, T* value, const std::string& help,
              std::type_identity_t<T> min = 0,
              std::type_identity_t<T> max = std::numeric_limits<T>::max()) {
    const auto parse = [value, min, max](const std::string& text) {
      double number = 0;  // So that 1e6 is a count too.
      if (!absl::SimpleAtod(text, &number) || !(number >= min && number <= max) ||
          (std::is_integral_v<T> && (number != std::floor(number) || number > 0x1p53))) {
        return absl::InvalidArgumentError(absl::StrCat(
            "'", text, "' is not a ", std::is_integral_v<T> ? "whole " : "", "number ",
            max == std::numeric_limits<T>::max() ? absl::StrCat("of ", min, " or more")
                                                 : absl::StrCat("from ", min, " to ", max)));
      }
      *value = static_cast<T>(number);
      return absl::OkStatus();
    };
    return Custom(names, parse, help)
        .ValueName(std::is_integral_v<T> ? "N" : "NUMBER")
        .Default(*value == 0 ? "" : absl::StrCat(*value));
  }

  template <typename T>
  Flag Choice(const std::string& names, T* value, const std::string& help,
              std::initializer_list<std::pair<const char*, std::type_identity_t<T>>> choices) {
    std::string all, initial;
    for (const auto& [name, choice] : choices) {
      absl::StrAppend(&all, all.empty() ? "" : "|", name);
      if (choice == *value) initial = name;
    }
    const auto parse = [value, all, list = std::vector(choices)](const std::string& text) {
      for (const auto& [name, choice] : list) {
        if (text != name) continue;
        *value = choice;
        return absl::OkStatus();
      }
      return absl::InvalidArgumentError(absl::StrCat("'", text, "' is not one of ", all));
    };
    return Custom(names, parse, help).ValueName(all).Default(initial);
  }

  // A program with commands needs exactly one of them.
  Flags AddCommand(const std::string& name, const std::string& summary, const std::string& group);
  // After parsing: whether this is the command that was given.
  bool chosen() const;

 private:
  CLI::App* app_;
};

// A program's command line, with --help and --version.
class CommandLine {
 public:
  CommandLine(const std::string& program, const std::string& summary);
  ~CommandLine();

  Flags flags() { return Flags(app_.get()); }

  // Returns an exit status if the program should end now, having printed the help or the mistake.
  std::optional<int> Parse(int argc, const char* const* argv);

 private:
  std::unique_ptr<CLI::App> app_;
};

}  // namespace splatd
