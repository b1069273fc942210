#include "tile/Runtime/Files.h"

#include "Support.h"

#include <cstring>
#include <fstream>
#include <random>

using namespace mlir::tile;

std::string runtime::readFile(const std::filesystem::path &path) {
  std::ifstream file(path, std::ios::binary);
  if (!file)
    fail("cannot read ", path, ": ", std::strerror(errno));
  std::ostringstream contents;
  contents << file.rdbuf();
  return std::move(contents).str();
}

void runtime::writeFile(const std::filesystem::path &path, std::string_view contents) {
  std::error_code ignored;
  if (std::filesystem::is_other(path, ignored))
    fail("cannot write ", path, ": expected a regular file");
  std::random_device random;
  std::filesystem::path draft = path;
  draft.replace_filename(".tile-" + std::to_string(random()) + "-" + std::to_string(random()));
  Finally removeDraft([&] { std::remove(draft.c_str()); });
  std::ofstream file(draft, std::ios::binary);
  file << contents;
  file.close();
  if (!file || std::rename(draft.c_str(), path.c_str()) != 0)
    fail("cannot write ", path, ": ", std::strerror(errno));
}
