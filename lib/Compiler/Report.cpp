#include "Report.h"

#include "tile/Analysis/Accesses.h"

#include "llvm/ADT/MapVector.h"
#include "llvm/Support/FormatVariadic.h"
#include "llvm/Support/Regex.h"

using namespace mlir;
using namespace mlir::tile;
using llvm::formatv;

static std::string describeAccess(const Kernel &kernel, OpOperand &use,
                                  const SharedAccess &access) {
  SharedTile tile = cast<SharedType>(use.get().getType()).getTile();
  AccessPlan plan = planSharedAccess(access, tile, kernel.target.shared);
  BankCost cost = countBankCycles(access, tile, kernel.target.shared);
  constexpr std::array kKinds{"vector", "matrix", "transposed matrix", "transposed block"};
  return formatv("{0} by {1}, {2}-byte {3}: {4} instructions, {5} cycles, {6} conflicts",
                 access.direction == Direction::Read ? "read" : "write",
                 use.getOwner()->getName().getStringRef(), plan.width * tile.elementBytes,
                 kKinds[static_cast<size_t>(plan.kind)], cost.instructions, cost.cycles,
                 cost.conflicts);
}

std::string mlir::tile::describeKernel(const Kernel &kernel) {
  LaunchOp launch = kernel.launch;
  std::string text;
  llvm::raw_string_ostream out(text);
  out << "  schedule: " << kernel.schedule
      << "\n  why: " << launch.getReason().value_or("it was given")
      << "\n  threads: " << kernel.warps() * kernel.target.lanes
      << "\n  shared memory: " << *launch.getSharedBytes() << " of " << kernel.target.sharedBytes
      << " bytes\n";

  // Unrolled pieces and peeled iterations repeat the same accesses, which are listed once.
  llvm::MapVector<Type, SmallVector<std::string>> buffers;
  launch.walk([&](Operation *op) {
    for (OpOperand &use : op->getOpOperands()) {
      if (!isa<SharedType>(use.get().getType()))
        continue;
      SmallVector<std::string> &lines = buffers[use.get().getType()];
      for (const SharedAccess &access : threadAccesses(kernel, use))
        if (std::string line = describeAccess(kernel, use, access);
            !llvm::is_contained(lines, line))
          lines.push_back(line);
    }
  });
  for (auto &[type, lines] : buffers) {
    out << "  " << type << "\n";
    for (StringRef line : lines)
      out << "    " << line << "\n";
    if (lines.empty())
      out << "    addressed by hardware alone: 0 conflicts\n";
  }
  return text;
}

/// The first group of `pattern` in `text`.
static StringRef firstMatch(StringRef pattern, StringRef text) {
  SmallVector<StringRef, 2> groups;
  return llvm::Regex(pattern).match(text, &groups) ? groups[1] : "?";
}

FailureOr<llvm::StringMap<std::string>>
mlir::tile::describeResources(DeviceModule &device, const Target &target, Location location) {
  FailureOr<std::string> assembly = device.assembly();
  if (failed(assembly))
    return failure();
  llvm::StringMap<std::string> resources;
  if (target.vendor == Vendor::Amd) {
    for (StringRef kernel : llvm::drop_begin(llvm::split(*assembly, "- .agpr_count:")))
      resources[firstMatch("\\.symbol: +([[:alnum:]_]+)", kernel)] =
          formatv("  registers: {0} vector, {1} scalar\n  spills: {2} bytes\n",
                  firstMatch("\\.vgpr_count: +([0-9]+)", kernel),
                  firstMatch("\\.sgpr_count: +([0-9]+)", kernel),
                  firstMatch("\\.private_segment_fixed_size: +([0-9]+)", kernel));
    return resources;
  }
  std::string log;
  if (findPtxas() && failed(assembleCubin(*assembly, target, location, &log)))
    return failure();
  for (StringRef kernel : llvm::drop_begin(llvm::split(log, "Compiling entry function '")))
    resources[kernel.split('\'').first] = formatv(
        "  registers: {0}\n  spills: {1} bytes\n", firstMatch("Used ([0-9]+) registers", kernel),
        firstMatch("([0-9]+) bytes spill stores", kernel));
  // ptxas gives up speed with no more than one of these lines.
  for (StringRef line : llvm::split(log, '\n'))
    for (auto &[name, text] : resources)
      if (line.contains("(C75") &&
          (line.contains((name + "'").str()) || !line.contains("function")))
        text += formatv("  {0}\n", line.trim());
  return resources;
}
