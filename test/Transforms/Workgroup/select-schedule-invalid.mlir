// RUN: tile-opt %s --split-input-file --verify-diagnostics \
// RUN:   --tile-fuse --tile-bufferize --tile-select-schedule

func.func @shared_memory(%x: tensor<?x256xf16>, %w: tensor<4x256x256xf16>, %ends: tensor<4xi32>) -> tensor<?x256xf32> attributes {tile.target = "gfx942"} {
  // expected-error @+1 {{it needs 131072 bytes of shared memory, and 65536 are available}}
  %y = tile.grouped_gemm %x, %w, %ends {schedule = #tile.schedule<tile = [128, 128, 64], stages = 4, blocks = 1>}
      : (tensor<?x256xf16>, tensor<4x256x256xf16>, tensor<4xi32>) -> tensor<?x256xf32>
  return %y : tensor<?x256xf32>
}

// -----

func.func @registers(%x: tensor<?x256xf16>, %w: tensor<4x256x256xf16>, %ends: tensor<4xi32>) -> tensor<?x256xf32> attributes {tile.target = "sm_80"} {
  // expected-error @+1 {{registers for each thread, and 255 are available}}
  %y = tile.grouped_gemm %x, %w, %ends {schedule = #tile.schedule<tile = [256, 256, 16], warps = [2, 2], blocks = 1>}
      : (tensor<?x256xf16>, tensor<4x256x256xf16>, tensor<4xi32>) -> tensor<?x256xf32>
  return %y : tensor<?x256xf32>
}

// -----

func.func @threads(%x: tensor<?x256xf16>, %w: tensor<4x256x256xf16>, %ends: tensor<4xi32>) -> tensor<?x256xf32> attributes {tile.target = "sm_80"} {
  // expected-error @+1 {{a block has at most 1024 threads, found 2048}}
  %y = tile.grouped_gemm %x, %w, %ends {schedule = #tile.schedule<tile = [128, 128, 32], warps = [8, 8]>}
      : (tensor<?x256xf16>, tensor<4x256x256xf16>, tensor<4xi32>) -> tensor<?x256xf32>
  return %y : tensor<?x256xf32>
}

// -----

func.func @ragged_tile(%x: tensor<?x256xf16>, %w: tensor<4x256x256xf16>, %ends: tensor<4xi32>) -> tensor<?x256xf32> attributes {tile.target = "sm_80"} {
  // expected-error @+1 {{expected a tile that is a multiple of 32x16x16 for 'mma_sync' on 2x2 warps, found 48x64x32}}
  %y = tile.grouped_gemm %x, %w, %ends {schedule = #tile.schedule<tile = [48, 64, 32], warps = [2, 2]>}
      : (tensor<?x256xf16>, tensor<4x256x256xf16>, tensor<4xi32>) -> tensor<?x256xf32>
  return %y : tensor<?x256xf32>
}

// -----

func.func @instruction_of_another_chip(%x: tensor<?x256xf16>, %w: tensor<4x256x256xf16>, %ends: tensor<4xi32>) -> tensor<?x256xf32> attributes {tile.target = "sm_80"} {
  // expected-error @+1 {{expected an instruction of sm_80 (}}
  %y = tile.grouped_gemm %x, %w, %ends {schedule = #tile.schedule<mma = "wgmma">}
      : (tensor<?x256xf16>, tensor<4x256x256xf16>, tensor<4xi32>) -> tensor<?x256xf32>
  return %y : tensor<?x256xf32>
}

// -----

func.func @instruction_for_another_type(%x: tensor<?x256xf32>, %w: tensor<4x256x256xf32>, %ends: tensor<4xi32>) -> tensor<?x256xf32> attributes {tile.target = "sm_80"} {
  // expected-error @+1 {{'mma_sync' takes 2-byte elements, found 4-byte ones}}
  %y = tile.grouped_gemm %x, %w, %ends {schedule = #tile.schedule<mma = "mma_sync">}
      : (tensor<?x256xf32>, tensor<4x256x256xf32>, tensor<4xi32>) -> tensor<?x256xf32>
  return %y : tensor<?x256xf32>
}

// -----

func.func @packed_wgmma(%x: tensor<?x256xf16>, %w: tensor<4x256x256xf16>, %ends: tensor<4xi32>) -> tensor<?x256xf32> attributes {tile.target = "sm_90a"} {
  // expected-error @+1 {{'wgmma' cannot have k_pack = 2}}
  %y = tile.grouped_gemm %x, %w, %ends {schedule = #tile.schedule<k_pack = 2>}
      : (tensor<?x256xf16>, tensor<4x256x256xf16>, tensor<4xi32>) -> tensor<?x256xf32>
  return %y : tensor<?x256xf32>
}

// -----

func.func @half_a_warpgroup(%x: tensor<?x256xf16>, %w: tensor<4x256x256xf16>, %ends: tensor<4xi32>) -> tensor<?x256xf32> attributes {tile.target = "sm_90a"} {
  // expected-error @+1 {{'wgmma' needs warps = [1, a multiple of 4]}}
  %y = tile.grouped_gemm %x, %w, %ends {schedule = #tile.schedule<mma = "wgmma", warps = [1, 2]>}
      : (tensor<?x256xf16>, tensor<4x256x256xf16>, tensor<4xi32>) -> tensor<?x256xf32>
  return %y : tensor<?x256xf32>
}

// -----

func.func @tall_wgmma(%x: tensor<?x256xf16>, %w: tensor<4x256x256xf16>, %ends: tensor<4xi32>) -> tensor<?x256xf32> attributes {tile.target = "sm_90a"} {
  // expected-error @+1 {{a multiple of 16 rows up to 256, found 1x4 warps and 512}}
  %y = tile.grouped_gemm %x, %w, %ends {schedule = #tile.schedule<mma = "wgmma", tile = [512, 64, 64]>}
      : (tensor<?x256xf16>, tensor<4x256x256xf16>, tensor<4xi32>) -> tensor<?x256xf32>
  return %y : tensor<?x256xf32>
}

// -----

func.func @tensor_copy_of_odd_rows(%x: tensor<?x255xf16>, %w: tensor<4x255x256xf16>, %ends: tensor<4xi32>) -> tensor<?x256xf32> attributes {tile.target = "sm_90a"} {
  // expected-error @+1 {{the tensor engine cannot copy this tile of the lhs, whose accesses are 2 bytes wide}}
  %y = tile.grouped_gemm %x, %w, %ends {schedule = #tile.schedule<lhs_copy = tensor>}
      : (tensor<?x255xf16>, tensor<4x255x256xf16>, tensor<4xi32>) -> tensor<?x256xf32>
  return %y : tensor<?x256xf32>
}

// -----

func.func @async_store(%x: tensor<?x256xf16>, %w: tensor<4x256x256xf16>, %ends: tensor<4xi32>) -> tensor<?x256xf32> attributes {tile.target = "sm_90a"} {
  // expected-error @+1 {{the async engine cannot store this output}}
  %y = tile.grouped_gemm %x, %w, %ends {schedule = #tile.schedule<store = async>}
      : (tensor<?x256xf16>, tensor<4x256x256xf16>, tensor<4xi32>) -> tensor<?x256xf32>
  return %y : tensor<?x256xf32>
}

// -----

func.func @producers_without_wgmma(%x: tensor<?x256xf16>, %w: tensor<4x256x256xf16>, %ends: tensor<4xi32>) -> tensor<?x256xf32> attributes {tile.target = "sm_80"} {
  // expected-error @+1 {{'mma_sync' runs without producers}}
  %y = tile.grouped_gemm %x, %w, %ends {schedule = #tile.schedule<producers = 4>}
      : (tensor<?x256xf16>, tensor<4x256x256xf16>, tensor<4xi32>) -> tensor<?x256xf32>
  return %y : tensor<?x256xf32>
}

// -----

func.func @large_cluster(%x: tensor<?x256xf16>, %w: tensor<4x256x256xf16>, %ends: tensor<4xi32>) -> tensor<?x256xf32> attributes {tile.target = "sm_90a"} {
  // expected-error @+1 {{a cluster has two blocks at most}}
  %y = tile.grouped_gemm %x, %w, %ends {schedule = #tile.schedule<cluster = 4>}
      : (tensor<?x256xf16>, tensor<4x256x256xf16>, tensor<4xi32>) -> tensor<?x256xf32>
  return %y : tensor<?x256xf32>
}

// -----

func.func @ragged_piece(%x: tensor<?x256xf16>, %w: tensor<4x256x256xf16>, %ends: tensor<4xi32>) -> tensor<?x256xf32> attributes {tile.target = "sm_90a"} {
  // expected-error @+1 {{to be multiples of 16 that divide 64, found 48}}
  %y = tile.grouped_gemm %x, %w, %ends {schedule = #tile.schedule<tile = [64, 64, 64], piece = 48>}
      : (tensor<?x256xf16>, tensor<4x256x256xf16>, tensor<4xi32>) -> tensor<?x256xf32>
  return %y : tensor<?x256xf32>
}
