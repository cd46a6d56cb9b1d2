// Files and folders for tests.

#pragma once

#include <filesystem>
#include <string>
#include <string_view>

namespace splatd {

// A fresh folder that is removed, with all in it, on destruction.
class TempDir {
 public:
  TempDir();
  TempDir(const TempDir&) = delete;
  TempDir& operator=(const TempDir&) = delete;
  ~TempDir();

  const std::filesystem::path& path() const { return path_; }
  std::filesystem::path operator/(const std::filesystem::path& name) const { return path_ / name; }

 private:
  std::filesystem::path path_;
};

std::string ReadTestFile(const std::filesystem::path& path);
void WriteTestFile(const std::filesystem::path& path, std::string_view bytes);

// A path in the folder of real captures and other tools' files, which is not part of the project:
// $SPLATD_TEST_DATA, or else ../shared.
std::filesystem::path TestData(const std::filesystem::path& name = {});

}  // namespace splatd

#define SKIP_WITHOUT_TEST_DATA()                              \
  if (!std::filesystem::exists(::splatd::TestData("scenes"))) \
  GTEST_SKIP() << "no real captures in " << ::splatd::TestData() << "; set SPLATD_TEST_DATA"
