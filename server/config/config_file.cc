#include "server/config/config_file.h"

#include <absl/strings/ascii.h>
#include <absl/strings/numbers.h>
#include <absl/strings/str_split.h>
#include <google/protobuf/io/tokenizer.h>

#include <optional>
#include <string>
#include <vector>

#include "core/byte_size.h"
#include "core/cli/text_file.h"
#include "core/remote/url.h"

namespace splatd {
namespace {

namespace pb = google::protobuf;

struct FirstSyntaxError : pb::io::ErrorCollector {
#if GOOGLE_PROTOBUF_VERSION >= 4022000
  void RecordError(int at_line, int /*column*/, absl::string_view what) override {
#else
  void AddError(int at_line, int /*column*/, const std::string& what) override {
#endif
    if (!message.empty()) return;
    line = at_line;
    message = what;
  }

  int line = 0;  // From 0.
  std::string message;
};

// If `line` gives a size without quotes, says so. The parser would speak of identifiers.
std::optional<std::string> AskForQuotes(absl::string_view line) {
  const std::vector<std::string> words = absl::StrSplit(
      line.substr(0, line.find('#')), absl::ByAnyChar(" \t:{},;"), absl::SkipEmpty());
  for (size_t i = 0; i + 1 < words.size(); ++i) {
    const pb::FieldDescriptor* key = v1::Budgets::descriptor()->FindFieldByName(words[i]);
    if (key == nullptr) key = v1::Remote::descriptor()->FindFieldByName(words[i]);
    const std::string& size = words[i + 1];
    if (key == nullptr || key->type() != pb::FieldDescriptor::TYPE_STRING ||
        !absl::ascii_isdigit(size[0])) {
      continue;
    }
    const bool has_unit = ParseByteSize(size).ok();
    return absl::StrCat("a size needs quotes", has_unit ? "" : " around a number and a unit",
                        ", as in ", words[i], ": \"", has_unit ? size : "4GiB", "\"");
  }
  return std::nullopt;
}

void AnchorPaths(const std::filesystem::path& folder, v1::Config& config) {
  const auto anchor = [&](std::string* path) {
    if (!path->empty() && !IsUrl(*path)) *path = folder / *path;
  };
  for (v1::SceneConfig& scene : *config.mutable_scenes()) anchor(scene.mutable_path());
  for (std::string& path : *config.mutable_scene_folders()) anchor(&path);
  for (std::string& path : *config.mutable_library()->mutable_paths()) anchor(&path);
  for (v1::Token& token : *config.mutable_auth()->mutable_tokens()) anchor(token.mutable_file());
  anchor(config.mutable_auth()->mutable_link_key_file());
  if (config.has_cache_folder()) anchor(config.mutable_cache_folder());
  if (config.shared_memory().has_socket()) anchor(config.mutable_shared_memory()->mutable_socket());
  anchor(config.mutable_tls()->mutable_certificate_file());
  anchor(config.mutable_tls()->mutable_key_file());
  anchor(config.mutable_tls()->mutable_client_ca_file());
}

}  // namespace

absl::StatusOr<ConfigFile> ConfigFile::Read(const std::filesystem::path& path) {
  ASSIGN_OR_RETURN(const std::string text, ReadTextFile(path));
  ConfigFile file;
  file.path_ = path;
  FirstSyntaxError error;
  pb::TextFormat::Parser parser;
  parser.RecordErrorsTo(&error);
  parser.WriteLocationsTo(file.locations_.get());
  if (!parser.ParseFromString(text, &file.config_) || !error.message.empty()) {
    // The parser seldom names the key, so the line is shown, but no string, which may be a secret.
    const std::vector<absl::string_view> lines = absl::StrSplit(text, '\n');
    const absl::string_view line = lines[std::clamp<size_t>(error.line, 0, lines.size() - 1)];
    const absl::string_view start = line.substr(0, std::min<size_t>(80, line.find_first_of("\"'")));
    return absl::InvalidArgumentError(
        absl::StrCat(path.string(), ":", error.line + 1, ": ", absl::StripAsciiWhitespace(start),
                     ": ", AskForQuotes(line).value_or(WithoutSecrets(error.message))));
  }
  file.blank_ = file.config_.ByteSizeLong() == 0;
  AnchorPaths(path.parent_path(), file.config_);
  return file;
}

absl::Status ConfigFile::Locate(const absl::Status& error, const v1::Config& flags) const {
  const absl::string_view key = error.message().substr(0, error.message().find(':'));
  const Locations* locations = locations_.get();
  const pb::Descriptor* type = v1::Config::descriptor();
  const pb::Message* overrides = &flags;
  int line = -1;
  for (const absl::string_view part : absl::StrSplit(key, '.')) {
    const std::vector<std::string> words = absl::StrSplit(part, absl::ByAnyChar("[]"));
    const pb::FieldDescriptor* field = type->FindFieldByName(words[0]);
    int index = -1;
    if (field == nullptr ||
        (field->is_repeated() && (words.size() < 2 || !absl::SimpleAtoi(words[1], &index)))) {
      break;
    }

    type = field->message_type();
    if (field->is_repeated()) {
      overrides = nullptr;
    } else if (overrides != nullptr && type != nullptr) {
      overrides = &overrides->GetReflection()->GetMessage(*overrides, field);
    } else if (overrides != nullptr && overrides->GetReflection()->HasField(*overrides, field)) {
      return error;
    }
    // Only the newest Protobuf has the call that replaces this one.
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wdeprecated-declarations"
    line = std::max(line, locations->GetLocation(field, index).line);
#pragma GCC diagnostic pop
    if (type == nullptr) break;
    locations = locations->GetTreeForNested(field, index);
    if (locations == nullptr) break;
  }
  return line < 0 ? error : Annotate(error, absl::StrCat(path_.string(), ":", line + 1));
}

}  // namespace splatd
