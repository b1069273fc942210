// The passes of the workgroup level, in the order in which they run.

#ifndef TILE_TRANSFORMS_WORKGROUPPASSES_TD
#define TILE_TRANSFORMS_WORKGROUPPASSES_TD

include "mlir/Pass/PassBase.td"

class Tile_KernelPass<string name> : Pass<name, "::mlir::func::FuncOp"> {
  let dependentDialects = ["::mlir::arith::ArithDialect", "::mlir::memref::MemRefDialect",
                           "::mlir::scf::SCFDialect", "::mlir::tile::TileDialect",
                           "::mlir::ub::UBDialect"];
}

def TileSelectSchedule : Tile_KernelPass<"tile-select-schedule"> {
  let summary = "Choose how each kernel uses the target";
  let description = [{
    Completes the `#tile.schedule` of each fused op and hand-written launch: it lists the
    candidates, drops those that the chip or the operands' alignment rule out, and takes the one
    that a cost model finds fastest. The matrix instruction and the copy engines are decided here
    and nowhere else. The function records its target, the alignment that it relies on, and the row
    counts that it was tuned for.
  }];
  let options = [
    Option<"target", "target", "std::string", "", "The chip, such as sm_90a">,
    Option<"fields", "schedule", "std::string", "",
           "Fields of #tile.schedule for each product that has no schedule of its own">,
    Option<"listsCandidates", "list", "bool", "false",
           "Give each product's legal schedules in a remark, fastest first">,
  ];
}

def TileToWorkgroups : Tile_KernelPass<"tile-to-workgroups"> {
  let summary = "Turn each fused op into a synchronous loop nest over tiles";
  let description = [{
    The result is already correct. The passes that follow add layouts and make it fast.
  }];
}

def TilePad : Tile_KernelPass<"tile-pad"> {
  let summary = "Keep zero fill and masks only on the tiles that need them";
  let description = [{
    Every access pads its tile with zeros past the end of its memref. This pass marks the accesses
    that provably stay inside, and splits a kernel with one tile to a block into an unmasked body
    and a masked one for the last tiles.
  }];
}

def TileAssignLayouts : Tile_KernelPass<"tile-assign-layouts"> {
  let summary = "Give each fragment a register layout";
  let description = [{
    Matrix instructions fix the layouts of their accumulators, and stores and loads ask for
    coalesced ones. Layouts spread once from these anchors, and a `tile.shuffle` goes wherever a
    memory access wants another layout than it gets.
  }];
}

def TilePadShared : Tile_KernelPass<"tile-pad-shared"> {
  let summary = "Swizzle or pad each shared buffer";
  let description = [{
    Sends each shuffle through a shared buffer. Then counts every buffer's bank conflicts from the
    addresses of its lanes, and takes the cheapest layout that its copy engine and its matrix
    instruction can address.
  }];
  let options = [
    Option<"remarks", "remarks", "bool", "false", "Give the counts of each buffer in a remark">,
  ];
}

def TilePipelineLoops : Tile_KernelPass<"tile-pipeline-loops"> {
  let summary = "Turn the buffers that a loop refills into a ring";
  let description = [{
    The ring has the schedule's `stages` slots. The loop still fills a slot and then reads it, until
    `tile-specialize-warps` moves the two sides apart.
  }];
}

def TileSpecializeWarps : Tile_KernelPass<"tile-specialize-warps"> {
  let summary = "Let the copies into a ring run ahead of its readers";
  let description = [{
    With `producers` in the schedule, the copies move to warps of their own. The consumers then take
    turns, or else start their sums without zeroing them. With no producers the loop is skewed: each
    iteration starts the copies of a later one before it computes.
  }];
}

def TileTrimRows : Tile_KernelPass<"tile-trim-rows"> {
  let summary = "Give a loop of products one version for each tile height";
  let description = [{
    A matrix instruction's shape is static, and a group's size is not. The loop becomes a switch
    over the multiples of the schedule's `row_step`, so a tile pays for the rows that it has.
  }];
}

def TileAllocateShared : Tile_KernelPass<"tile-allocate-shared"> {
  let summary = "Place shared buffers and the barriers between their uses";
  let description = [{
    Buffers that are never live together share their bytes. A barrier goes before each access that
    could overtake a conflicting one.
  }];
}

def TileDrawLayouts : Tile_KernelPass<"tile-draw-layouts"> {
  let summary = "Draw each kernel's layouts and bank conflicts as text";
  let description = [{
    Changes nothing. A remark shows the corner of each distinct layout: the thread and the register
    that hold each element of a fragment, or the bank of each vector of a shared buffer. For each
    access with conflicts, another shows the bank that each lane of its worst instruction wants.
  }];
  let options = [
    Option<"rows", "rows", "unsigned", "16", "The most rows to draw">,
    Option<"columns", "columns", "unsigned", "16", "The most cells to draw in a row">,
  ];
}

#endif // TILE_TRANSFORMS_WORKGROUPPASSES_TD
