// From kernels in the LLVM dialect to the bytes that a GPU driver loads.

#ifndef TILE_COMPILER_BACKEND_H
#define TILE_COMPILER_BACKEND_H

#include "tile/Target/Target.h"

#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "llvm/IR/Module.h"
#include "llvm/Target/TargetMachine.h"

namespace mlir::tile {

/// An optimised LLVM module of kernels. Each way of taking code from it may be used once.
class DeviceModule {
public:
  static FailureOr<std::unique_ptr<DeviceModule>>
  translate(ArrayRef<gpu::GPUModuleOp> modules, const Target &target, Location location);

  std::string llvmText() const;
  std::string bitcode() const;
  /// PTX, or AMD's ISA.
  FailureOr<std::string> assembly();
  /// A cubin or an HSACO.
  FailureOr<std::string> binary();

private:
  DeviceModule(const Target &target, Location location);
  void optimize();
  FailureOr<std::string> generate(llvm::CodeGenFileType type);

  const Target &target;
  Location location;
  llvm::LLVMContext context;
  std::unique_ptr<llvm::TargetMachine> machine;
  std::unique_ptr<llvm::Module> module;
  /// What the back end has objected to.
  std::string errors;
};

/// The CUDA Toolkit's assembler, if it is installed.
std::optional<std::string> findPtxas();

/// Runs ptxas. `log` receives what it says of each kernel's resources.
FailureOr<std::string> assembleCubin(StringRef ptx, const Target &target, Location location,
                                     std::string *log = nullptr);

/// Links an object file with LLD.
FailureOr<std::string> linkHsaco(StringRef object, Location location);

} // namespace mlir::tile

#endif // TILE_COMPILER_BACKEND_H
