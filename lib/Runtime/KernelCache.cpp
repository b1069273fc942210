// The cache has a folder for each program. In it, `default` is the whole program's artifact, and
// `<placements>-<shapes>` is one variant.

#include "tile/Runtime/KernelCache.h"

#include "Process.h"
#include "Support.h"
#include "tile/Runtime/Files.h"
#include "tile/Runtime/Serialization.h"

#include <set>

using namespace mlir::tile::runtime;
namespace fs = std::filesystem;

static std::string runCompiler(const fs::path &compiler, const Program &program,
                               const std::string &form, const Specialization *specialization) {
  std::vector<std::string> command = {compiler,         "-",  "--target=" + program.target,
                                      "--emit=" + form, "-o", "-"};
  if (!program.schedule.empty())
    command.push_back("--schedule=" + program.schedule);
  if (program.format)
    command.push_back("--code=" + std::string(formatName(*program.format)));
  if (specialization)
    command.push_back("--specialize=" + toJson(*specialization));
  ProcessResult result = runProcess(std::move(command), program.source);
  if (result.status < 0)
    throw CompileError("tile-opt ended on signal " + std::to_string(-result.status) + "\n" +
                       result.errors);
  if (result.status > 0)
    throw CompileError(result.errors);
  return std::move(result.output);
}

/// Nothing if the file is absent or damaged.
static std::optional<Artifact> readEntry(const fs::path &file) {
  try {
    return deserializeArtifact(readFile(file));
  } catch (const Error &) {
    return std::nullopt;
  }
}

static Variant takeOnlyVariant(Artifact artifact) {
  if (artifact.entries.size() != 1 || artifact.entries[0].variants.size() != 1)
    fail("expected a specialized artifact to hold one variant");
  return std::move(artifact.entries[0].variants[0]);
}

fs::path KernelCache::folderOf(const Program &program) const {
  std::error_code error;
  // Every build of the compiler has a time of its own.
  std::ostringstream key;
  key << fs::file_size(compiler, error) << ' '
      << fs::last_write_time(compiler, error).time_since_epoch().count() << ' '
      << (program.format ? formatName(*program.format) : "default") << ' ' << digest(program.target)
      << digest(program.schedule) << program.source;
  return folder / digest(key.str());
}

Artifact KernelCache::compileTo(const fs::path &file, const Program &program,
                                const Specialization *specialization) const {
  std::string bytes = runCompiler(compiler, program, "artifact", specialization);
  Artifact artifact = deserializeArtifact(bytes);
  try {
    std::error_code error;
    fs::create_directories(file.parent_path(), error);
    writeFile(file, bytes);
  } catch (const Error &) {
    // The folder is read-only or full, so the next process compiles again.
  }
  return artifact;
}

Artifact KernelCache::compile(const Program &program) const {
  fs::path file = folderOf(program) / "default";
  if (std::optional<Artifact> cached = readEntry(file))
    return std::move(*cached);
  return compileTo(file, program, /*specialization=*/nullptr);
}

Variant KernelCache::specialize(const Program &program, const Specialization &specialization,
                                const VariantFilter &suits) const {
  std::string prefix = digest(toJson({specialization.entry, specialization.placements, {}})) + "-";
  fs::path exact = folderOf(program) / (prefix + digest(toJson(specialization)));
  if (std::optional<Artifact> cached = readEntry(exact))
    return takeOnlyVariant(std::move(*cached));

  // Sorted, so that every process takes the same one.
  std::set<fs::path> siblings;
  std::error_code error;
  for (fs::directory_iterator file(exact.parent_path(), error), end; file != end;
       file.increment(error))
    if (file->path().filename().string().starts_with(prefix))
      siblings.insert(file->path());
  for (const fs::path &file : siblings)
    if (std::optional<Artifact> cached = readEntry(file))
      if (Variant variant = takeOnlyVariant(std::move(*cached)); suits(variant))
        return variant;
  return takeOnlyVariant(compileTo(exact, program, &specialization));
}

Specializer KernelCache::specializer(Program program) const {
  return [cache = *this, program = std::move(program)](const Specialization &specialization,
                                                       const VariantFilter &suits) {
    return cache.specialize(program, specialization, suits);
  };
}

std::string KernelCache::emit(const Program &program, const std::string &form) const {
  return runCompiler(compiler, program, form, /*specialization=*/nullptr);
}
