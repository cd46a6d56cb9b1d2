// Reading JSON that may hold anything. nlohmann's library does the parsing, behind this header
// because it is slow to compile.

#pragma once

#include <cstdint>
#include <initializer_list>
#include <memory>
#include <nlohmann/json_fwd.hpp>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "core/byte_size.h"
#include "core/formats/io/input.h"
#include "core/math/vec.h"
#include "core/status.h"

namespace splatd {

// A place in a document, where there may or may not be a value. Asking for what is not there gives
// zero or nothing and records the document's first mistake, with its place: so read what you need,
// then check status() before acting on it.
class Json {
 public:
  static constexpr uint64_t kMaxBytes = 64 * kMiB;
  // A document may have one value for each so many bytes of its limit.
  static constexpr uint64_t kBytesPerValue = 16;

  static absl::StatusOr<Json> Parse(const Input& input, uint64_t max_bytes = kMaxBytes);

  absl::Status status() const;
  // Records "<place> <problem>" as a mistake, and returns status().
  absl::Status Refuse(const std::string& problem) const;

  bool present() const;  // A null is absent.
  bool is_array() const;
  size_t size() const;  // Of an array; otherwise 0.

  Json operator[](const std::string& key) const;
  Json At(size_t index) const;
  Json Or(const Json& other) const { return present() || !other.present() ? *this : other; }
  std::vector<Json> Items() const;  // Of an array; none if absent.
  // Makes any other key a mistake, for files that people type.
  void AllowKeys(std::initializer_list<std::string_view> keys) const;

  double Number() const;
  double Number(double if_absent) const { return present() ? Number() : if_absent; }
  uint64_t Count() const;  // A whole number, 0 or more.
  uint64_t Count(uint64_t if_absent) const { return present() ? Count() : if_absent; }
  std::string String() const;
  std::string String(const std::string& if_absent) const {
    return present() ? String() : if_absent;
  }
  bool Bool(bool if_absent) const;
  // What `parse` makes of a string, if there is one.
  template <typename T>
  std::optional<T> Parsed(absl::StatusOr<T> (*parse)(const std::string&)) const {
    if (!present()) return std::nullopt;
    const absl::StatusOr<T> parsed = parse(String());
    if (parsed.ok()) return *parsed;
    Refuse(absl::StrCat("is wrong: ", parsed.status().message())).IgnoreError();
    return std::nullopt;
  }
  Vec3d Vector() const;
  // The first three rows of a matrix of `columns` columns and three or four rows, written row by
  // row, either flat or as a list of rows. A fourth must be 0, 0, 0, 1.
  std::vector<double> Matrix(size_t columns) const;
  Mat3d Matrix3() const;

 private:
  struct Document;

  Json(std::shared_ptr<Document> document, const nlohmann::json* value, std::string place);
  // Records a mistake unless `satisfied`, and returns that.
  bool Expect(bool satisfied, const std::string& kind) const;

  std::shared_ptr<Document> document_;
  const nlohmann::json* value_;  // Null if there is none.
  std::string place_;
};

// `text`, with U+FFFD in place of whatever is not UTF-8.
std::string ValidUtf8(const std::string& text);

}  // namespace splatd
