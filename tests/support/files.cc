#include "tests/support/files.h"

#include <cstdlib>
#include <fstream>
#include <sstream>
#include <system_error>

namespace splatd {

TempDir::TempDir() {
  std::string name = std::filesystem::temp_directory_path() / "splatd-test-XXXXXX";
  if (mkdtemp(name.data()) == nullptr) throw std::system_error(errno, std::generic_category());
  path_ = name;
}

TempDir::~TempDir() {
  std::error_code ignored;
  std::filesystem::remove_all(path_, ignored);
}

std::string ReadTestFile(const std::filesystem::path& path) {
  std::ostringstream bytes;
  bytes << std::ifstream(path, std::ios::binary).rdbuf();
  return std::move(bytes).str();
}

void WriteTestFile(const std::filesystem::path& path, std::string_view bytes) {
  std::ofstream(path, std::ios::binary) << bytes;
}

std::filesystem::path TestData(const std::filesystem::path& name) {
  const char* folder = std::getenv("SPLATD_TEST_DATA");
  return std::filesystem::path(folder != nullptr ? folder : "../shared") / name;
}

}  // namespace splatd
