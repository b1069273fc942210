; Kernels that show what NVIDIA's instructions do. probes.txt says how each is launched, and holds
; the digest of what an H100 wrote. Every probe has 128 threads and 32 KiB of shared memory, 32 KiB
; of input that @fill has written, and 32 KiB of output that starts as zeros.

target triple = "nvptx64-nvidia-cuda"

@shared = external addrspace(3) global [0 x i8], align 1024

%map = type [128 x i8]
%f4 = type {float, float, float, float}
%f40 = type {float, float, float, float, float, float, float, float, float, float,
             float, float, float, float, float, float, float, float, float, float,
             float, float, float, float, float, float, float, float, float, float,
             float, float, float, float, float, float, float, float, float, float}

; Word i becomes (hash(i) & mask) | bits. Small integers in each format make products exact.
define ptx_kernel void @fill(ptr addrspace(1) %in, i32 %mask, i32 %bits) {
  %block = call i32 @llvm.nvvm.read.ptx.sreg.ctaid.x()
  %own = call ptr addrspace(1) @slot(ptr addrspace(1) %in, i32 %block, i32 4)
  %tid = call i32 @llvm.nvvm.read.ptx.sreg.tid.x()
  %first = mul i32 %block, 128
  %i = add i32 %first, %tid
  %a = mul i32 %i, 2654435761
  %b = lshr i32 %a, 15
  %c = xor i32 %a, %b
  %d = mul i32 %c, 2246822519
  %e = lshr i32 %d, 13
  %hash = xor i32 %d, %e
  %kept = and i32 %hash, %mask
  %word = or i32 %kept, %bits
  store i32 %word, ptr addrspace(1) %own
  ret void
}

; The thread's own `bytes` in row `row` of a buffer.
define internal ptr addrspace(1) @slot(ptr addrspace(1) %base, i32 %row, i32 %bytes) alwaysinline {
  %tid = call i32 @llvm.nvvm.read.ptx.sreg.tid.x()
  %first = mul i32 %row, 128
  %index = add i32 %first, %tid
  %offset = mul i32 %index, %bytes
  %own = getelementptr i8, ptr addrspace(1) %base, i32 %offset
  ret ptr addrspace(1) %own
}

define internal i32 @take(ptr addrspace(1) %in, i32 %row) alwaysinline {
  %own = call ptr addrspace(1) @slot(ptr addrspace(1) %in, i32 %row, i32 4)
  %word = load i32, ptr addrspace(1) %own
  ret i32 %word
}

define internal void @give(ptr addrspace(1) %out, i32 %row, i32 %word) alwaysinline {
  %own = call ptr addrspace(1) @slot(ptr addrspace(1) %out, i32 %row, i32 4)
  store i32 %word, ptr addrspace(1) %own
  ret void
}

; The block copies 32 KiB, and makes them visible to TMA and wgmma.
define internal void @copy(ptr %to, ptr %from) alwaysinline {
entry:
  %tid = call i32 @llvm.nvvm.read.ptx.sreg.tid.x()
  call void @llvm.nvvm.barrier.cta.sync.aligned.all(i32 0)
  br label %loop
loop:
  %i = phi i32 [%tid, %entry], [%next, %loop]
  %source = getelementptr <4 x i32>, ptr %from, i32 %i
  %target = getelementptr <4 x i32>, ptr %to, i32 %i
  %words = load <4 x i32>, ptr %source
  store <4 x i32> %words, ptr %target
  %next = add i32 %i, 128
  %more = icmp ult i32 %next, 2048
  br i1 %more, label %loop, label %done
done:
  call void @llvm.nvvm.fence.proxy.async.shared_cta()
  call void @llvm.nvvm.barrier.cta.sync.aligned.all(i32 0)
  ret void
}

define internal void @stage(ptr addrspace(1) %in) alwaysinline {
  %from = addrspacecast ptr addrspace(1) %in to ptr
  call void @copy(ptr addrspacecast (ptr addrspace(3) @shared to ptr), ptr %from)
  ret void
}

define internal void @dump(ptr addrspace(1) %out) alwaysinline {
  %to = addrspacecast ptr addrspace(1) %out to ptr
  call void @copy(ptr %to, ptr addrspacecast (ptr addrspace(3) @shared to ptr))
  ret void
}

; Sixteen bytes for each thread in 2 KiB number `region`, in a scrambled order.
define internal ptr addrspace(3) @row(i32 %region) alwaysinline {
  %tid = call i32 @llvm.nvvm.read.ptx.sreg.tid.x()
  %spread = mul i32 %tid, 37
  %index = and i32 %spread, 127
  %row = getelementptr [128 x <4 x i32>], ptr addrspace(3) @shared, i32 %region, i32 %index
  ret ptr addrspace(3) %row
}

define ptx_kernel void @ldmatrix(ptr addrspace(1) %in, ptr addrspace(1) %out) {
  call void @stage(ptr addrspace(1) %in)
  %row = call ptr addrspace(3) @row(i32 0)
  %x1 = call i32 @llvm.nvvm.ldmatrix.sync.aligned.m8n8.x1.b16(ptr addrspace(3) %row)
  %t1 = call i32 @llvm.nvvm.ldmatrix.sync.aligned.m8n8.x1.trans.b16(ptr addrspace(3) %row)
  %x2 = call {i32, i32} @llvm.nvvm.ldmatrix.sync.aligned.m8n8.x2.b16(ptr addrspace(3) %row)
  %t2 = call {i32, i32} @llvm.nvvm.ldmatrix.sync.aligned.m8n8.x2.trans.b16(ptr addrspace(3) %row)
  %x4 = call {i32, i32, i32, i32} @llvm.nvvm.ldmatrix.sync.aligned.m8n8.x4.b16(ptr addrspace(3) %row)
  %t4 = call {i32, i32, i32, i32} @llvm.nvvm.ldmatrix.sync.aligned.m8n8.x4.trans.b16(ptr addrspace(3) %row)
  call void @give(ptr addrspace(1) %out, i32 0, i32 %x1)
  call void @give(ptr addrspace(1) %out, i32 1, i32 %t1)
  %a = call ptr addrspace(1) @slot(ptr addrspace(1) %out, i32 1, i32 8)
  %b = call ptr addrspace(1) @slot(ptr addrspace(1) %out, i32 2, i32 8)
  %c = call ptr addrspace(1) @slot(ptr addrspace(1) %out, i32 2, i32 16)
  %d = call ptr addrspace(1) @slot(ptr addrspace(1) %out, i32 3, i32 16)
  store {i32, i32} %x2, ptr addrspace(1) %a
  store {i32, i32} %t2, ptr addrspace(1) %b
  store {i32, i32, i32, i32} %x4, ptr addrspace(1) %c
  store {i32, i32, i32, i32} %t4, ptr addrspace(1) %d
  ret void
}

define ptx_kernel void @stmatrix(ptr addrspace(1) %in, ptr addrspace(1) %out) {
  call void @stage(ptr addrspace(1) %in)
  %a = call i32 @take(ptr addrspace(1) %in, i32 60)
  %b = call i32 @take(ptr addrspace(1) %in, i32 61)
  %c = call i32 @take(ptr addrspace(1) %in, i32 62)
  %d = call i32 @take(ptr addrspace(1) %in, i32 63)
  %r0 = call ptr addrspace(3) @row(i32 0)
  %r1 = call ptr addrspace(3) @row(i32 1)
  %r2 = call ptr addrspace(3) @row(i32 2)
  %r3 = call ptr addrspace(3) @row(i32 3)
  %r4 = call ptr addrspace(3) @row(i32 4)
  %r5 = call ptr addrspace(3) @row(i32 5)
  call void @llvm.nvvm.stmatrix.sync.aligned.m8n8.x1.b16(ptr addrspace(3) %r0, i32 %a)
  call void @llvm.nvvm.stmatrix.sync.aligned.m8n8.x1.trans.b16(ptr addrspace(3) %r1, i32 %a)
  call void @llvm.nvvm.stmatrix.sync.aligned.m8n8.x2.b16(ptr addrspace(3) %r2, i32 %a, i32 %b)
  call void @llvm.nvvm.stmatrix.sync.aligned.m8n8.x2.trans.b16(ptr addrspace(3) %r3, i32 %a, i32 %b)
  call void @llvm.nvvm.stmatrix.sync.aligned.m8n8.x4.b16(ptr addrspace(3) %r4, i32 %a, i32 %b, i32 %c, i32 %d)
  call void @llvm.nvvm.stmatrix.sync.aligned.m8n8.x4.trans.b16(ptr addrspace(3) %r5, i32 %a, i32 %b, i32 %c, i32 %d)
  call void @dump(ptr addrspace(1) %out)
  ret void
}

; `format` is 0 for f16, 1 for bf16, 2 for e4m3 by e4m3, and 3 for e5m2 by e4m3.
define ptx_kernel void @mma(ptr addrspace(1) %in, ptr addrspace(1) %out, i64 %format) {
  %a0 = call i32 @take(ptr addrspace(1) %in, i32 0)
  %a1 = call i32 @take(ptr addrspace(1) %in, i32 1)
  %a2 = call i32 @take(ptr addrspace(1) %in, i32 2)
  %a3 = call i32 @take(ptr addrspace(1) %in, i32 3)
  %b0 = call i32 @take(ptr addrspace(1) %in, i32 4)
  %b1 = call i32 @take(ptr addrspace(1) %in, i32 5)
  %tid = call i32 @llvm.nvvm.read.ptx.sreg.tid.x()
  %c = uitofp i32 %tid to float
  switch i64 %format, label %f16 [i64 1, label %bf16  i64 2, label %e4m3  i64 3, label %mixed]
f16:
  %ha0 = bitcast i32 %a0 to <2 x half>
  %ha1 = bitcast i32 %a1 to <2 x half>
  %ha2 = bitcast i32 %a2 to <2 x half>
  %ha3 = bitcast i32 %a3 to <2 x half>
  %hb0 = bitcast i32 %b0 to <2 x half>
  %hb1 = bitcast i32 %b1 to <2 x half>
  %d0 = call %f4 @llvm.nvvm.mma.m16n8k16.row.col.f32.f32(<2 x half> %ha0, <2 x half> %ha1, <2 x half> %ha2, <2 x half> %ha3, <2 x half> %hb0, <2 x half> %hb1, float %c, float 1.0, float 2.0, float 3.0)
  br label %done
bf16:
  %d1 = call %f4 @llvm.nvvm.mma.m16n8k16.row.col.bf16(i32 %a0, i32 %a1, i32 %a2, i32 %a3, i32 %b0, i32 %b1, float %c, float 1.0, float 2.0, float 3.0)
  br label %done
e4m3:
  %d2 = call %f4 @llvm.nvvm.mma.m16n8k32.row.col.f32.e4m3.e4m3.f32(i32 %a0, i32 %a1, i32 %a2, i32 %a3, i32 %b0, i32 %b1, float %c, float 1.0, float 2.0, float 3.0)
  br label %done
mixed:
  %d3 = call %f4 @llvm.nvvm.mma.m16n8k32.row.col.f32.e5m2.e4m3.f32(i32 %a0, i32 %a1, i32 %a2, i32 %a3, i32 %b0, i32 %b1, float %c, float 1.0, float 2.0, float 3.0)
  br label %done
done:
  %d = phi %f4 [%d0, %f16], [%d1, %bf16], [%d2, %e4m3], [%d3, %mixed]
  %own = call ptr addrspace(1) @slot(ptr addrspace(1) %out, i32 0, i32 16)
  store %f4 %d, ptr addrspace(1) %own
  ret void
}

define internal void @giveShuffled(ptr addrspace(1) %out, i32 %row, {i32, i1} %pair) alwaysinline {
  %value = extractvalue {i32, i1} %pair, 0
  %isValid = extractvalue {i32, i1} %pair, 1
  %inverse = xor i32 %value, -1
  %word = select i1 %isValid, i32 %value, i32 %inverse
  call void @give(ptr addrspace(1) %out, i32 %row, i32 %word)
  ret void
}

define ptx_kernel void @shuffle(ptr addrspace(1) %in, ptr addrspace(1) %out, i64 %segmentAndClamp) {
  %value = call i32 @take(ptr addrspace(1) %in, i32 0)
  %random = call i32 @take(ptr addrspace(1) %in, i32 1)
  %b = and i32 %random, 31
  %c = trunc i64 %segmentAndClamp to i32
  %idx = call {i32, i1} @llvm.nvvm.shfl.sync.idx.i32p(i32 -1, i32 %value, i32 %b, i32 %c)
  %up = call {i32, i1} @llvm.nvvm.shfl.sync.up.i32p(i32 -1, i32 %value, i32 %b, i32 %c)
  %down = call {i32, i1} @llvm.nvvm.shfl.sync.down.i32p(i32 -1, i32 %value, i32 %b, i32 %c)
  %bfly = call {i32, i1} @llvm.nvvm.shfl.sync.bfly.i32p(i32 -1, i32 %value, i32 %b, i32 %c)
  call void @giveShuffled(ptr addrspace(1) %out, i32 0, {i32, i1} %idx)
  call void @giveShuffled(ptr addrspace(1) %out, i32 1, {i32, i1} %up)
  call void @giveShuffled(ptr addrspace(1) %out, i32 2, {i32, i1} %down)
  call void @giveShuffled(ptr addrspace(1) %out, i32 3, {i32, i1} %bfly)
  ret void
}

define ptx_kernel void @vote(ptr addrspace(1) %in, ptr addrspace(1) %out) {
  %a = call i32 @take(ptr addrspace(1) %in, i32 0)
  %b = call i32 @take(ptr addrspace(1) %in, i32 1)
  %c = call i32 @take(ptr addrspace(1) %in, i32 2)
  %key = and i32 %a, 31
  %isRare = icmp eq i32 %key, 7
  %ballot = call i32 @llvm.nvvm.vote.ballot.sync(i32 -1, i1 %isRare)
  %any = call i1 @llvm.nvvm.vote.any.sync(i32 -1, i1 %isRare)
  %anyWord = zext i1 %any to i32
  %match = call i32 @llvm.nvvm.match.any.sync.i32(i32 -1, i32 %key)
  %elected = call {i32, i1} @llvm.nvvm.elect.sync(i32 -1)
  %sum = call i32 @llvm.nvvm.redux.sync.add(i32 %a, i32 -1)
  %max = call i32 @llvm.nvvm.redux.sync.max(i32 %a, i32 -1)
  %bytes = call i32 @llvm.nvvm.prmt(i32 %a, i32 %b, i32 %c)
  call void @give(ptr addrspace(1) %out, i32 0, i32 %ballot)
  call void @give(ptr addrspace(1) %out, i32 1, i32 %anyWord)
  call void @give(ptr addrspace(1) %out, i32 2, i32 %match)
  call void @giveShuffled(ptr addrspace(1) %out, i32 3, {i32, i1} %elected)
  call void @give(ptr addrspace(1) %out, i32 4, i32 %sum)
  call void @give(ptr addrspace(1) %out, i32 5, i32 %max)
  call void @give(ptr addrspace(1) %out, i32 6, i32 %bytes)
  ret void
}

define ptx_kernel void @convert(ptr addrspace(1) %in, ptr addrspace(1) %out) {
  %aWord = call i32 @take(ptr addrspace(1) %in, i32 0)
  %bWord = call i32 @take(ptr addrspace(1) %in, i32 1)
  %a = bitcast i32 %aWord to float
  %b = bitcast i32 %bWord to float
  %halves = call <2 x half> @llvm.nvvm.ff2f16x2.rn(float %a, float %b)
  %brains = call <2 x bfloat> @llvm.nvvm.ff2bf16x2.rn(float %a, float %b)
  %e4m3 = call i16 @llvm.nvvm.ff.to.e4m3x2.rn(float %a, float %b)
  %e5m2 = call i16 @llvm.nvvm.ff.to.e5m2x2.rn(float %a, float %b)
  %narrowed = call i16 @llvm.nvvm.f16x2.to.e4m3x2.rn(<2 x half> %halves)
  %widened = call <2 x half> @llvm.nvvm.e4m3x2.to.f16x2.rn(i16 %e4m3)
  %rounded = fptrunc float %a to bfloat
  %p0 = call ptr addrspace(1) @slot(ptr addrspace(1) %out, i32 0, i32 4)
  %p1 = call ptr addrspace(1) @slot(ptr addrspace(1) %out, i32 1, i32 4)
  %p2 = call ptr addrspace(1) @slot(ptr addrspace(1) %out, i32 2, i32 4)
  %p3 = call ptr addrspace(1) @slot(ptr addrspace(1) %out, i32 3, i32 4)
  %p4 = call ptr addrspace(1) @slot(ptr addrspace(1) %out, i32 4, i32 4)
  %p5 = call ptr addrspace(1) @slot(ptr addrspace(1) %out, i32 5, i32 4)
  %p6 = call ptr addrspace(1) @slot(ptr addrspace(1) %out, i32 6, i32 4)
  store <2 x half> %halves, ptr addrspace(1) %p0
  store <2 x bfloat> %brains, ptr addrspace(1) %p1
  store i16 %e4m3, ptr addrspace(1) %p2
  store i16 %e5m2, ptr addrspace(1) %p3
  store i16 %narrowed, ptr addrspace(1) %p4
  store <2 x half> %widened, ptr addrspace(1) %p5
  store bfloat %rounded, ptr addrspace(1) %p6
  ret void
}

; Each thread copies 0 to 16 bytes, and the rest of its 16 become zeros.
define ptx_kernel void @cp_async(ptr addrspace(1) %in, ptr addrspace(1) %out) {
  call void @stage(ptr addrspace(1) %in)
  %tid = call i32 @llvm.nvvm.read.ptx.sreg.tid.x()
  %size = urem i32 %tid, 17
  %source = call ptr addrspace(1) @slot(ptr addrspace(1) %in, i32 9, i32 16)
  %target = call ptr addrspace(3) @row(i32 0)
  call void @llvm.nvvm.cp.async.cg.shared.global.16.s(ptr addrspace(3) %target, ptr addrspace(1) %source, i32 %size)
  call void @llvm.nvvm.cp.async.wait.all()
  call void @dump(ptr addrspace(1) %out)
  ret void
}

; Loads the box at (x, y, 1) to a shared offset. In a cluster the first block multicasts it, and the
; last block shows what it got.
define ptx_kernel void @tma_load(ptr addrspace(1) %in, ptr addrspace(1) %out,
                                 ptr byval(%map) align 64 "nvvm.grid_constant" %tensor,
                                 i64 %offset, i64 %bytes, i64 %x, i64 %y) {
entry:
  call void @stage(ptr addrspace(1) %in)
  %tid = call i32 @llvm.nvvm.read.ptx.sreg.tid.x()
  %rank = call i32 @llvm.nvvm.read.ptx.sreg.cluster.ctarank()
  %ranks = call i32 @llvm.nvvm.read.ptx.sreg.cluster.nctarank()
  %barrier = getelementptr i8, ptr addrspace(3) @shared, i32 32768
  %isFirst = icmp eq i32 %tid, 0
  br i1 %isFirst, label %prepare, label %meet
prepare:
  %expected = trunc i64 %bytes to i32
  call void @llvm.nvvm.mbarrier.init.shared(ptr addrspace(3) %barrier, i32 1)
  call void @llvm.nvvm.fence.mbarrier_init.release.cluster()
  call i64 @llvm.nvvm.mbarrier.arrive.expect.tx.scope.cta.space.cta(ptr addrspace(3) %barrier, i32 %expected)
  br label %meet
meet:
  call void @llvm.nvvm.barrier.cluster.arrive()
  call void @llvm.nvvm.barrier.cluster.wait()
  %either = or i32 %tid, %rank
  %isLeader = icmp eq i32 %either, 0
  br i1 %isLeader, label %issue, label %wait
issue:
  %local = getelementptr i8, ptr addrspace(3) @shared, i64 %offset
  %target = addrspacecast ptr addrspace(3) %local to ptr addrspace(7)
  %x32 = trunc i64 %x to i32
  %y32 = trunc i64 %y to i32
  %isAlone = icmp eq i32 %ranks, 1
  br i1 %isAlone, label %single, label %multicast
single:
  call void @llvm.nvvm.cp.async.bulk.tensor.g2s.tile.3d(ptr addrspace(7) %target, ptr addrspace(3) %barrier, ptr %tensor, i32 %x32, i32 %y32, i32 1, i16 0, i64 0, i1 false, i1 false, i32 0)
  br label %wait
multicast:
  call void @llvm.nvvm.cp.async.bulk.tensor.g2s.tile.3d(ptr addrspace(7) %target, ptr addrspace(3) %barrier, ptr %tensor, i32 %x32, i32 %y32, i32 1, i16 3, i64 0, i1 true, i1 false, i32 0)
  br label %wait
wait:
  %isOver = call i1 @llvm.nvvm.mbarrier.try.wait.parity.scope.cta.space.cta(ptr addrspace(3) %barrier, i32 0)
  br i1 %isOver, label %landed, label %wait
landed:
  call void @llvm.nvvm.barrier.cluster.arrive()
  call void @llvm.nvvm.barrier.cluster.wait()
  %next = add i32 %rank, 1
  %isLast = icmp eq i32 %next, %ranks
  br i1 %isLast, label %show, label %done
show:
  call void @dump(ptr addrspace(1) %out)
  br label %done
done:
  ret void
}

define ptx_kernel void @tma_store(ptr addrspace(1) %in, ptr addrspace(1) %out,
                                  ptr byval(%map) align 64 "nvvm.grid_constant" %tensor,
                                  i64 %x, i64 %y) {
  call void @stage(ptr addrspace(1) %in)
  %tid = call i32 @llvm.nvvm.read.ptx.sreg.tid.x()
  %isFirst = icmp eq i32 %tid, 0
  br i1 %isFirst, label %issue, label %done
issue:
  %x32 = trunc i64 %x to i32
  %y32 = trunc i64 %y to i32
  call void @llvm.nvvm.cp.async.bulk.tensor.s2g.tile.3d(ptr addrspace(3) @shared, ptr %tensor, i32 %x32, i32 %y32, i32 1, i64 0, i1 false)
  call void @llvm.nvvm.cp.async.bulk.commit.group()
  call void @llvm.nvvm.cp.async.bulk.wait.group(i32 0)
  br label %done
done:
  ret void
}

; Makes a descriptor's start, which is given as an offset, an address.
define internal i64 @descriptor(i64 %relative) alwaysinline {
  %address = ptrtoint ptr addrspace(3) @shared to i64
  %local = and i64 %address, 262143
  %start = lshr i64 %local, 4
  %descriptor = add i64 %relative, %start
  ret i64 %descriptor
}

define internal %f40 @wide(i64 %a, i64 %b, i32 %transposesA, i32 %transposesB) alwaysinline {
  %d = call %f40 asm sideeffect "wgmma.fence.sync.aligned;
    wgmma.mma_async.sync.aligned.m64n80k16.f32.bf16.bf16 {$0, $1, $2, $3, $4, $5, $6, $7, $8, $9,
      $10, $11, $12, $13, $14, $15, $16, $17, $18, $19, $20, $21, $22, $23, $24, $25, $26, $27, $28,
      $29, $30, $31, $32, $33, $34, $35, $36, $37, $38, $39}, $40, $41, 0, 1, 1, $42, $43;
    wgmma.commit_group.sync.aligned;
    wgmma.wait_group.sync.aligned 0;",
    "=f,=f,=f,=f,=f,=f,=f,=f,=f,=f,=f,=f,=f,=f,=f,=f,=f,=f,=f,=f,=f,=f,=f,=f,=f,=f,=f,=f,=f,=f,=f,=f,=f,=f,=f,=f,=f,=f,=f,=f,l,l,n,n,~{memory}"
    (i64 %a, i64 %b, i32 %transposesA, i32 %transposesB) convergent
  ret %f40 %d
}

; `transposes` is 0 for neither operand, 1 for B, and 2 for both.
define ptx_kernel void @wgmma(ptr addrspace(1) %in, ptr addrspace(1) %out, i64 %transposes,
                              i64 %relativeA, i64 %relativeB) {
  call void @stage(ptr addrspace(1) %in)
  %a = call i64 @descriptor(i64 %relativeA)
  %b = call i64 @descriptor(i64 %relativeB)
  switch i64 %transposes, label %neither [i64 1, label %second  i64 2, label %both]
neither:
  %d0 = call %f40 @wide(i64 %a, i64 %b, i32 0, i32 0)
  br label %done
second:
  %d1 = call %f40 @wide(i64 %a, i64 %b, i32 0, i32 1)
  br label %done
both:
  %d2 = call %f40 @wide(i64 %a, i64 %b, i32 1, i32 1)
  br label %done
done:
  %d = phi %f40 [%d0, %neither], [%d1, %second], [%d2, %both]
  %own = call ptr addrspace(1) @slot(ptr addrspace(1) %out, i32 0, i32 160)
  store %f40 %d, ptr addrspace(1) %own
  ret void
}

; f16, with A in registers and negated, and an accumulator.
define ptx_kernel void @wgmma_registers(ptr addrspace(1) %in, ptr addrspace(1) %out, i64 %relativeB) {
  call void @stage(ptr addrspace(1) %in)
  %a0 = call i32 @take(ptr addrspace(1) %in, i32 0)
  %a1 = call i32 @take(ptr addrspace(1) %in, i32 1)
  %a2 = call i32 @take(ptr addrspace(1) %in, i32 2)
  %a3 = call i32 @take(ptr addrspace(1) %in, i32 3)
  %b = call i64 @descriptor(i64 %relativeB)
  %d = call %f4 asm sideeffect "wgmma.fence.sync.aligned;
    wgmma.mma_async.sync.aligned.m64n8k16.f32.f16.f16 {$0, $1, $2, $3}, {$8, $9, $10, $11}, $12, 1, -1, 1, 0;
    wgmma.commit_group.sync.aligned;
    wgmma.wait_group.sync.aligned 0;", "=f,=f,=f,=f,0,1,2,3,r,r,r,r,l,~{memory}"
    (float 1.0, float 2.0, float 3.0, float 4.0, i32 %a0, i32 %a1, i32 %a2, i32 %a3, i64 %b) convergent
  %own = call ptr addrspace(1) @slot(ptr addrspace(1) %out, i32 0, i32 16)
  store %f4 %d, ptr addrspace(1) %own
  ret void
}

define ptx_kernel void @wgmma_fp8(ptr addrspace(1) %in, ptr addrspace(1) %out, i64 %relativeA,
                                  i64 %relativeB) {
  call void @stage(ptr addrspace(1) %in)
  %a = call i64 @descriptor(i64 %relativeA)
  %b = call i64 @descriptor(i64 %relativeB)
  %d = call %f4 asm sideeffect "wgmma.fence.sync.aligned;
    wgmma.mma_async.sync.aligned.m64n8k32.f32.e4m3.e5m2 {$0, $1, $2, $3}, $4, $5, 0, 1, 1;
    wgmma.commit_group.sync.aligned;
    wgmma.wait_group.sync.aligned 0;", "=f,=f,=f,=f,l,l,~{memory}" (i64 %a, i64 %b) convergent
  %own = call ptr addrspace(1) @slot(ptr addrspace(1) %out, i32 0, i32 16)
  store %f4 %d, ptr addrspace(1) %own
  ret void
}
