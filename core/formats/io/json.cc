#include "core/formats/io/json.h"

#include <absl/strings/escaping.h>
#include <absl/strings/str_join.h>

#include <algorithm>
#include <nlohmann/json.hpp>

namespace splatd {

struct Json::Document {
  nlohmann::json root;
  absl::Status status;
};

Json::Json(std::shared_ptr<Document> document, const nlohmann::json* value, std::string place)
    : document_(std::move(document)), value_(value), place_(std::move(place)) {}

absl::StatusOr<Json> Json::Parse(const Input& input, uint64_t max_bytes) {
  if (input.size() > max_bytes) {
    return absl::ResourceExhaustedError(absl::StrCat("holds ", FormatByteSize(input.size()),
                                                     " of JSON, and the limit is ",
                                                     FormatByteSize(max_bytes)));
  }
  ASSIGN_OR_RETURN(const std::string text, input.Head(input.size()));
  // A value takes far more memory than its text, and each but the first follows one of these.
  const uint64_t values =
      std::ranges::count_if(text, [](char c) { return c == ',' || c == '[' || c == '{'; });
  if (values > max_bytes / kBytesPerValue) {
    return absl::ResourceExhaustedError(absl::StrCat(
        "holds about ", values, " JSON values, and the limit is ", max_bytes / kBytesPerValue));
  }
  auto document = std::make_shared<Document>();
  try {
    document->root = nlohmann::json::parse(text, nullptr, true, /*ignore_comments=*/true);
  } catch (const nlohmann::json::exception& error) {
    const std::string_view what = error.what();  // "[json.exception.NAME] cause"
    return absl::InvalidArgumentError(
        absl::StrCat("not valid JSON in UTF-8: ",
                     absl::CHexEscape(ToAbsl(what.substr(what.find(' ') + 1, 200)))));
  }
  return Json(document, &document->root, "");
}

absl::Status Json::status() const { return document_->status; }

absl::Status Json::Refuse(const std::string& problem) const {
  document_->status.Update(
      absl::InvalidArgumentError(absl::StrCat(place_.empty() ? "the file" : place_, " ", problem)));
  return status();
}

bool Json::Expect(bool satisfied, const std::string& kind) const {
  if (!satisfied && status().ok()) {
    Refuse(!present() ? "is missing; it should be " + kind
           : value_->is_primitive()
               ? absl::StrCat("is ", value_->is_string() ? Quoted(String()) : value_->dump(),
                              ", but should be ", kind)
               : "should be " + kind)
        .IgnoreError();
  }
  return satisfied;
}

bool Json::present() const { return value_ != nullptr && !value_->is_null(); }
bool Json::is_array() const { return present() && value_->is_array(); }
size_t Json::size() const { return is_array() ? value_->size() : 0; }

Json Json::operator[](const std::string& key) const {
  const bool found = present() && Expect(value_->is_object(), "an object") && value_->contains(key);
  return {document_, found ? &(*value_)[key] : nullptr, place_.empty() ? key : place_ + "." + key};
}

Json Json::At(size_t index) const {
  return {document_, index < size() ? &(*value_)[index] : nullptr,
          absl::StrCat(place_, "[", index, "]")};
}

std::vector<Json> Json::Items() const {
  std::vector<Json> items;
  if (!present() || !Expect(is_array(), "a list")) return items;
  items.reserve(size());
  for (size_t i = 0; i < size(); ++i) items.push_back(At(i));
  return items;
}

void Json::AllowKeys(std::initializer_list<std::string_view> keys) const {
  if (!Expect(present() && value_->is_object(), "an object")) return;
  for (const auto& item : value_->items()) {
    if (std::ranges::find(keys, item.key()) != keys.end()) continue;
    Refuse(absl::StrCat("has the unknown key ", Quoted(item.key()), "; the keys are ",
                        absl::StrJoin(keys, ", ", absl::StreamFormatter())))
        .IgnoreError();
  }
}

double Json::Number() const {
  return Expect(present() && value_->is_number(), "a number") ? value_->get<double>() : 0;
}

uint64_t Json::Count() const {
  const double number = present() && value_->is_number() ? value_->get<double>() : -1;
  const bool whole = number >= 0 && number <= 0x1p53 && number == std::floor(number);
  return Expect(whole, "a whole number, 0 or more") ? static_cast<uint64_t>(number) : 0;
}

std::string Json::String() const {
  return Expect(present() && value_->is_string(), "a string") ? value_->get<std::string>() : "";
}

bool Json::Bool(bool if_absent) const {
  return present() && Expect(value_->is_boolean(), "true or false") ? value_->get<bool>()
                                                                    : if_absent;
}

Vec3d Json::Vector() const {
  Expect(size() == 3, "a list of 3 numbers");
  return {At(0).Number(), At(1).Number(), At(2).Number()};
}

std::vector<double> Json::Matrix(size_t columns) const {
  const bool nested = At(0).is_array();
  const size_t per_row = nested ? 1 : columns;
  const std::string kind = absl::StrCat("a matrix of ", columns, " columns");
  Expect(size() == 3 * per_row || size() == columns * per_row, kind);
  std::vector<double> numbers;
  for (size_t row = 0; row < (size() == 4 * per_row && columns == 4 ? 4 : 3); ++row) {
    if (nested) Expect(At(row).size() == columns, kind);
    for (size_t i = 0; i < columns; ++i) {
      const double number = (nested ? At(row).At(i) : At(row * columns + i)).Number();
      if (row < 3) {
        numbers.push_back(number);
      } else if (std::fabs(number - (i == 3 ? 1 : 0)) > 1e-4) {
        Refuse("should end in 0, 0, 0, 1: it is written row by row").IgnoreError();
      }
    }
  }
  return numbers;
}

Mat3d Json::Matrix3() const {
  const std::vector<double> m = Matrix(3);
  return {{{m[0], m[1], m[2]}, {m[3], m[4], m[5]}, {m[6], m[7], m[8]}}};
}

std::string ValidUtf8(const std::string& text) {
  const std::string literal =
      nlohmann::json(text).dump(-1, ' ', false, nlohmann::json::error_handler_t::replace);
  return nlohmann::json::parse(literal).get<std::string>();
}

}  // namespace splatd
