#include "core/cli/flags.h"

#include <CLI/App.hpp>
#include <CLI/Config.hpp>
#include <CLI/Formatter.hpp>

#include "core/byte_size.h"

namespace splatd {
namespace {

constexpr int kUsageExitStatus = 2;

}  // namespace

Flag Flag::Required() { return Flag(option_->required()); }

Flag Flag::Repeated() {
  // A named flag takes one value each time, or it would swallow the positionals after it.
  if (option_->get_positional()) option_->expected(1, -1)->allow_extra_args();
  return Flag(option_->multi_option_policy(CLI::MultiOptionPolicy::TakeAll));
}

Flag Flag::ValueName(const std::string& name) { return Flag(option_->type_name(name)); }
Flag Flag::Default(const std::string& text) { return Flag(option_->default_str(text)); }
Flag Flag::Environment(const std::string& name) { return Flag(option_->envname(name)); }
Flag Flag::Needs(Flag other) { return Flag(option_->needs(other.option_)); }
Flag Flag::Excludes(Flag other) { return Flag(option_->excludes(other.option_)); }

Flag Flags::Custom(const std::string& names, Parser parse, const std::string& help) {
  const std::string name = names.substr(names.rfind(',') + 1);
  const CLI::callback_t callback = [name, parse = std::move(parse)](const CLI::results_t& texts) {
    for (const std::string& text : texts) {
      const absl::Status status = parse(text);
      if (!status.ok()) throw CLI::ValidationError(name, std::string(status.message()));
    }
    return true;
  };
  return Flag(app_->add_option(names, callback, help));
}

Flag Flags::Switch(const std::string& names, bool* value, const std::string& help) {
  return Switch(names, [value] { *value = true; }, help);
}

Flag Flags::Switch(const std::string& names, std::function<void()> given, const std::string& help) {
  return Flag(app_->add_flag_callback(names, std::move(given), help));
}

Flag Flags::ByteSize(const std::string& names, uint64_t* value, const std::string& help) {
  const auto parse = [value](const std::string& text) {
    ASSIGN_OR_RETURN(*value, ParseByteSize(text));
    return absl::OkStatus();
  };
  return Custom(names, parse, help)
      .ValueName("SIZE")
      .Default(*value == 0 ? "" : FormatByteSize(*value));
}

Flags Flags::AddCommand(const std::string& name, const std::string& summary,
                        const std::string& group) {
  app_->require_subcommand(0, 1);
  return Flags(app_->add_subcommand(name, summary)->group(group));
}

bool Flags::chosen() const { return app_->parsed(); }

CommandLine::CommandLine(const std::string& program, const std::string& summary)
    : app_(std::make_unique<CLI::App>(summary, program)) {
  app_->set_version_flag("--version", program + " " SPLATD_VERSION);
  app_->get_formatter()->column_width(34);
  app_->get_formatter()->label("SUBCOMMAND", "COMMAND");
  app_->failure_message([program](const CLI::App*, const CLI::Error& error) {
    return absl::StrCat(program, ": ", error.what(), "\nRun with --help for more information.\n");
  });
}

CommandLine::~CommandLine() = default;

std::optional<int> CommandLine::Parse(int argc, const char* const* argv) {
  try {
    app_->parse(argc, argv);
  } catch (const CLI::ParseError& error) {
    return app_->exit(error) == 0 ? 0 : kUsageExitStatus;
  }
  // Checked here, since CLI11 would report a mistyped command as a missing one.
  if (app_->get_require_subcommand_max() > 0 && app_->get_subcommands().empty()) {
    std::cerr << app_->help();
    return kUsageExitStatus;
  }
  return std::nullopt;
}

}  // namespace splatd
