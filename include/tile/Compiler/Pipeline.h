// The whole lowering, in stages that a host compiler can also run one by one.

#ifndef TILE_COMPILER_PIPELINE_H
#define TILE_COMPILER_PIPELINE_H

#include "mlir/Pass/PassManager.h"
#include "mlir/Pass/PassOptions.h"

namespace mlir::tile {

struct PipelineOptions : PassPipelineOptions<PipelineOptions> {
  Option<std::string> target{*this, "target", llvm::cl::desc("The chip, such as sm_90a")};
  Option<std::string> schedule{
      *this, "schedule",
      llvm::cl::desc("Fields of #tile.schedule for each product that has no schedule of its own")};
  Option<bool> pipelineLoops{
      *this, "pipeline-loops",
      llvm::cl::desc("Overlap copies with arithmetic; results are the same without"),
      llvm::cl::init(true)};
  Option<bool> cubin{*this, "cubin", llvm::cl::desc("Assemble PTX with the CUDA Toolkit's ptxas")};
  Option<bool> host{
      *this, "host",
      llvm::cl::desc("Run the host stage; without it kernels stay in the LLVM dialect"),
      llvm::cl::init(true)};
};

/// From linalg and tensor ops to fused ops on memrefs. With `onlyTileFunctions`, a function in
/// which there is no tile op even after raising is left to the host.
void addTensorStage(OpPassManager &passes, bool onlyTileFunctions = false);

/// From there to workgroup programs with layouts, rings, roles and barriers.
void addWorkgroupStage(OpPassManager &passes, const PipelineOptions &options);

/// From there to `gpu.module`s in the LLVM dialect, and `gpu.launch_func` on the host.
void addThreadStage(OpPassManager &passes, const PipelineOptions &options);

/// From there to `gpu.binary`, and host code that has no tile op.
void addHostStage(OpPassManager &passes, const PipelineOptions &options);

/// All four. This is `tile-pipeline`.
void buildTilePipeline(OpPassManager &passes, const PipelineOptions &options);

} // namespace mlir::tile

#endif // TILE_COMPILER_PIPELINE_H
