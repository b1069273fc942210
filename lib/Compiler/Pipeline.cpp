#include "tile/Compiler/Pipeline.h"

#include "tile/Conversion/HostPasses.h"
#include "tile/Conversion/KernelPasses.h"
#include "tile/Target/Target.h"
#include "tile/Transforms/TensorPasses.h"
#include "tile/Transforms/WorkgroupPasses.h"

#include "mlir/Dialect/GPU/IR/GPUDialect.h"

using namespace mlir;
using namespace mlir::tile;

void mlir::tile::addTensorStage(OpPassManager &passes, bool onlyTileFunctions) {
  passes.addPass(createConvertLinalgToTile());
  passes.addPass(createTileFuse({onlyTileFunctions}));
  passes.addPass(createTileBufferize());
}

void mlir::tile::addWorkgroupStage(OpPassManager &passes, const PipelineOptions &options) {
  OpPassManager &functions = passes.nest<func::FuncOp>();
  functions.addPass(createTileSelectSchedule({options.target, options.schedule}));
  functions.addPass(createTileToWorkgroups());
  functions.addPass(createTilePad());
  functions.addPass(createTileAssignLayouts());
  functions.addPass(createTilePadShared());
  if (options.pipelineLoops) {
    functions.addPass(createTilePipelineLoops());
    functions.addPass(createTileSpecializeWarps());
  }
  functions.addPass(createTileTrimRows());
  functions.addPass(createTileAllocateShared());
}

void mlir::tile::addThreadStage(OpPassManager &passes, const PipelineOptions &options) {
  const Target *target = findTarget(options.target);
  passes.addPass(target && target->vendor == Vendor::Amd ? createConvertTileToAMDGPU()
                                                         : createConvertTileToNVGPU());
  passes.addNestedPass<gpu::GPUModuleOp>(createTileKernelsToLLVM());
}

void mlir::tile::addHostStage(OpPassManager &passes, const PipelineOptions &options) {
  passes.addPass(createTileSerializeKernels({options.cubin}));
  passes.addPass(createTileLowerHost());
}

void mlir::tile::buildTilePipeline(OpPassManager &passes, const PipelineOptions &options) {
  addTensorStage(passes, /*onlyTileFunctions=*/true);
  addWorkgroupStage(passes, options);
  addThreadStage(passes, options);
  if (options.host)
    addHostStage(passes, options);
}
