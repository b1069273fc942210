// Loads and stores in global and shared memory, and the copies between the two.

#include "GlobalAddresses.h"

#include "tile/Analysis/SharedMemory.h"

#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "llvm/Support/SaveAndRestore.h"

#include <map>
#include <numeric>
#include <set>

using namespace mlir;
using namespace mlir::tile;

static Type elementOf(Value memref) { return getElementTypeOrSelf(memref); }

static Attribute spaceAttr(Builder &builder, gpu::AddressSpace space) {
  return gpu::AddressSpaceAttr::get(builder.getContext(), space);
}

/// A vector of i1 is packed into bits, and a memref of i1 is not, so those go one at a time.
static Value loadVector(ImplicitLocOpBuilder &builder, Value memref, Int index, VectorType type) {
  if (!type.getElementType().isInteger(1))
    return vector::LoadOp::create(
        builder, type, memref, Value(index), /*nontemporal=*/false,
        llvm::Align(type.getNumElements() * bytesOf(type.getElementType())));
  SmallVector<Value> bits;
  for (int64_t i = 0; i < type.getNumElements(); ++i)
    bits.push_back(memref::LoadOp::create(builder, memref, Value(index + i)));
  return vector::FromElementsOp::create(builder, type, bits);
}

static void storeVector(ImplicitLocOpBuilder &builder, Value memref, Int index, Value value) {
  auto type = cast<VectorType>(value.getType());
  if (!type.getElementType().isInteger(1)) {
    vector::StoreOp::create(builder, value, memref, Value(index), /*nontemporal=*/false,
                            llvm::Align(type.getNumElements() * bytesOf(type.getElementType())));
    return;
  }
  for (int64_t i = 0; i < type.getNumElements(); ++i)
    memref::StoreOp::create(builder, vector::ExtractOp::create(builder, value, i), memref,
                            Value(index + i));
}

static Registers gather(ArrayRef<Value> registers, ArrayRef<int> numbers) {
  return llvm::map_to_vector(numbers, [&](int number) { return registers[number]; });
}

static void scatter(ArrayRef<Value> values, ArrayRef<int> numbers, Registers &registers) {
  for (auto [value, number] : llvm::zip_equal(values, numbers))
    registers[number] = value;
}

/// Calls `visit` with each digit of a thread's lane and warp numbers.
static void forEachDigit(const RegisterLayout &layout, Int lane, Int warp,
                         function_ref<void(Factor, Int)> visit) {
  for (auto [factors, number] : {std::pair(&layout.lanes, lane), std::pair(&layout.warps, warp)}) {
    int weight = 1;
    for (Factor factor : *factors) {
      visit(factor, number / weight % factor.size);
      weight *= factor.size;
    }
  }
}

Position KernelEmitter::threadPosition(const RegisterLayout &layout) {
  Position position{i32(0), i32(0)};
  forEachDigit(layout, {builder, lane}, {builder, warp}, [&](Factor factor, Int digit) {
    position[factor.dim] = position[factor.dim] + digit * factor.step;
  });
  return position;
}

Int KernelEmitter::isFirstCopy(const RegisterLayout &layout) {
  Int first = always();
  forEachDigit(layout, {builder, lane}, {builder, warp}, [&](Factor factor, Int digit) {
    if (factor.step == 0)
      first = first & digit.equals(0);
  });
  return first;
}

//===-- Global memory -----------------------------------------------------===//

memref::ExtractStridedMetadataOp KernelEmitter::metadata(Value memref) {
  memref::ExtractStridedMetadataOp &op = metadataOf[memref];
  if (!op)
    op = memref::ExtractStridedMetadataOp::create(host, memref);
  return op;
}

Int KernelEmitter::size(Value memref, int dim) {
  auto type = cast<MemRefType>(memref.getType());
  return type.isDynamicDim(dim) ? scalar(metadata(memref).getSizes()[dim])
                                : Int::index(builder, type.getDimSize(dim));
}

Int KernelEmitter::stride(Value memref, int dim) {
  int64_t known = cast<MemRefType>(memref.getType()).getStridesAndOffset().first[dim];
  return ShapedType::isDynamic(known) ? scalar(metadata(memref).getStrides()[dim])
                                      : Int::index(builder, known);
}

Value KernelEmitter::window(Value memref, ArrayRef<Int> indices) {
  Type element = elementOf(memref);
  Attribute global = spaceAttr(builder, gpu::AddressSpace::Global);
  Value base = metadata(memref).getBaseBuffer();
  if (!scalars.contains(base))
    scalars.map(base, atEntry([&] {
                  return memref::MemorySpaceCastOp::create(
                      builder, MemRefType::get({}, element, AffineMap(), global),
                      addArgument(base));
                }));

  int64_t known = cast<MemRefType>(memref.getType()).getStridesAndOffset().second;
  Int offset = ShapedType::isDynamic(known) ? scalar(metadata(memref).getOffset())
                                            : Int::index(builder, known);
  for (auto [dim, index] : llvm::enumerate(indices))
    if (index.known() != 0)
      offset = offset + index * stride(memref, static_cast<int>(dim));
  // Masks decide what is touched. The size matters only to AMD's buffers, whose offsets are 32
  // bits.
  int64_t elements = INT32_MAX / kVectorBytes * kVectorBytes / bytesOf(element);
  auto layout = StridedLayoutAttr::get(builder.getContext(), ShapedType::kDynamic, {1});
  return memref::ReinterpretCastOp::create(
      builder, MemRefType::get({elements}, element, layout, global), scalars.lookup(base),
      OpFoldResult(Value(offset)), ArrayRef<OpFoldResult>(builder.getIndexAttr(elements)),
      ArrayRef<OpFoldResult>(builder.getIndexAttr(1)));
}

Int KernelEmitter::windowAddress(Value window) {
  Int base(builder, memref::ExtractAlignedPointerAsIndexOp::create(builder, window));
  Int offset(builder, window.getDefiningOp<memref::ReinterpretCastOp>().getOffsets().front());
  return base + offset * bytesOf(elementOf(window));
}

Value KernelEmitter::globalPointer(Int address) {
  constexpr unsigned kGlobalSpace = 1; // On both vendors.
  return LLVM::IntToPtrOp::create(builder, builder.getType<LLVM::LLVMPointerType>(kGlobalSpace),
                                  Value(address.toI64()));
}

std::optional<Int> KernelEmitter::limit(GlobalAccess op, int tileDim) {
  int dim = op.getDims()[tileDim], extent = op.getTileShape()[tileDim];
  Value end = op.getEnd(tileDim);
  if (op.getInBounds()[tileDim] || (dim < 0 && !end))
    return std::nullopt;
  if (dim < 0)
    return (scalar(end) > 0).select(i32(extent), 0);
  Int left = (end ? scalar(end) : size(op.getBounding(dim), dim)) - scalar(op.getIndices()[dim]);
  return left.min(extent).toI32();
}

Int KernelEmitter::loadInteger(Value memref, ArrayRef<Int> indices, Int inside) {
  Int offset = Int::index(builder, 0);
  for (auto [dim, index] : llvm::enumerate(indices))
    offset = offset + index.toIndex() * stride(memref, static_cast<int>(dim));
  Value start = window(memref, SmallVector<Int>(indices.size(), offset.like(0)));
  return {builder,
          unpack(loadGlobal({start, offset, inside}, VectorType::get(1, elementOf(memref))))[0]};
}

Value KernelEmitter::loadGlobal(const GlobalAddress &address, VectorType type) {
  auto access = [&] { return loadVector(builder, address.window, address.offset.toIndex(), type); };
  if (address.inside.isAlwaysTrue())
    return access();
  Value zero = arith::ConstantOp::create(builder, builder.getZeroAttr(type));
  auto then = [&](OpBuilder &, Location) { scf::YieldOp::create(builder, access()); };
  auto otherwise = [&](OpBuilder &, Location) { scf::YieldOp::create(builder, zero); };
  return scf::IfOp::create(builder, address.inside, then, otherwise).getResult(0);
}

void KernelEmitter::storeGlobal(const GlobalAddress &address, Value vector) {
  when(address.inside,
       [&] { storeVector(builder, address.window, address.offset.toIndex(), vector); });
}

Registers KernelEmitter::loadWindow(GlobalAccess op, const RegisterLayout &layout, int width) {
  if (walksAlongVectors(op))
    return loadByVectors(op, layout);
  AccessPlan plan = planVectors(layout, majorDim(op), width);
  auto type = VectorType::get(plan.width, elementOf(op.getMemref()));
  GlobalAddresses addresses(*this, op, layout);
  Registers registers(count(layout.registers));
  std::map<Point, Registers> loaded;
  for (auto [instruction, numbers] : llvm::enumerate(plan.registers)) {
    Point step = locate(plan.addresses.registers, static_cast<int>(instruction));
    for (int dim : {kRow, kColumn})
      if (op.getDims()[dim] < 0)
        step[dim] = 0;
    Registers &values = loaded[step];
    if (values.empty())
      values = unpack(loadGlobal(addresses.at(step), type));
    scatter(values, numbers, registers);
  }
  return registers;
}

void KernelEmitter::storeWindow(GlobalAccess op, const RegisterLayout &whole, int width,
                                ArrayRef<Value> values) {
  RegisterLayout layout = whole;
  for (int dim : {kRow, kColumn})
    if (op.getDims()[dim] < 0)
      layout = repeatAlong(layout, dim);
  AccessPlan plan = planVectors(layout, majorDim(op), width);
  GlobalAddresses addresses(*this, op, layout);
  std::set<Point> stored;
  when(isFirstCopy(layout), [&] {
    for (auto [instruction, numbers] : llvm::enumerate(plan.registers))
      if (Point step = locate(plan.addresses.registers, static_cast<int>(instruction));
          stored.insert(step).second)
        storeGlobal(addresses.at(step), pack(gather(values, numbers)));
  });
}

//===-- Shared memory -----------------------------------------------------===//

Value KernelEmitter::sharedMemory(Type element) {
  if (Value known = sharedViews.lookup(element))
    return known;
  constexpr StringLiteral kName = "shared_memory";
  constexpr int kAlignment = 1024;
  Attribute space = spaceAttr(builder, gpu::AddressSpace::Workgroup);
  // An external array of no size is how LLVM spells dynamic shared memory.
  auto bytes = MemRefType::get({0}, builder.getI8Type(), AffineMap(), space);
  auto module = function->getParentOfType<gpu::GPUModuleOp>();
  if (module.getOps<memref::GlobalOp>().empty()) {
    auto top = ImplicitLocOpBuilder::atBlockBegin(module.getLoc(), module.getBody());
    memref::GlobalOp::create(top, kName, StringAttr(), bytes, Attribute(), /*constant=*/false,
                             top.getI64IntegerAttr(kAlignment));
  }
  return sharedViews[element] = atEntry([&] {
           Value elements = Int::index(builder, kernel.target.sharedBytes / bytesOf(element));
           return memref::ViewOp::create(
               builder, MemRefType::get({ShapedType::kDynamic}, element, AffineMap(), space),
               memref::GetGlobalOp::create(builder, bytes, kName), Int::index(builder, 0),
               elements);
         });
}

Value KernelEmitter::sharedIndex(Int offset, Type element) {
  auto inElements = [&](Value bytes) {
    return Int(builder, bytes).exactDiv(bytesOf(element)).toIndex();
  };
  // Dividing a sum term by term keeps its constant for the instruction's immediate.
  auto sum = Value(offset).getDefiningOp<arith::AddIOp>();
  if (std::optional<int64_t> constant = sum ? getConstantIntValue(sum.getRhs()) : std::nullopt)
    return inElements(sum.getLhs()) + *constant / bytesOf(element);
  return inElements(offset);
}

Int KernelEmitter::sharedAddress(Int offset) {
  Value base =
      memref::ExtractAlignedPointerAsIndexOp::create(builder, sharedMemory(builder.getI8Type()));
  return Int(builder, base).toI32() + offset;
}

Value KernelEmitter::sharedPointer(Int offset) {
  constexpr unsigned kSharedSpace = 3; // On both vendors.
  return LLVM::IntToPtrOp::create(builder,
                                  LLVM::LLVMPointerType::get(builder.getContext(), kSharedSpace),
                                  Value(sharedAddress(offset)));
}

/// The offsets of one thread in a shared buffer. A swizzle takes several instructions to compute,
/// but most offsets are a constant away from an earlier one in every thread. Trying all threads
/// finds those, whatever the layout.
class KernelEmitter::SharedAddresses {
public:
  SharedAddresses(KernelEmitter &emitter, Value buffer, const RegisterLayout &layout)
      : tile(cast<SharedType>(buffer.getType()).getTile()),
        start(emitter.builder, emitter.buffers.lookup(buffer)),
        thread(emitter.threadPosition(layout)) {
    for (int warp = 0; warp < count(layout.warps); ++warp)
      for (int lane = 0; lane < count(layout.lanes); ++lane)
        threads.push_back(layout.locate(0, lane, warp));
  }

  Int at(Point step) {
    int first = tile.offset(threads.front() + step);
    std::vector<int> pattern;
    for (Point position : threads)
      pattern.push_back(tile.offset(position + step) - first);
    auto known = bases.find(pattern);
    if (known == bases.end()) {
      Int offset = start + tile.offset(thread[kRow] + step[kRow], thread[kColumn] + step[kColumn]);
      known = bases.emplace(std::move(pattern), std::pair(offset, first)).first;
    }
    return known->second.first + (first - known->second.second);
  }

private:
  SharedTile tile;
  Int start;
  Position thread;
  SmallVector<Point> threads;
  /// For each pattern across the threads: an offset that has it, and its value in thread zero.
  std::map<std::vector<int>, std::pair<Int, int>> bases;
};

std::function<Registers(Point)> KernelEmitter::sharedReader(Value buffer,
                                                            const SharedAccess &access) {
  auto type = cast<SharedType>(buffer.getType());
  AccessPlan plan = planSharedAccess(access, type.getTile(), kernel.target.shared);
  return [this, plan, element = type.getElementType(), total = count(access.layout.registers),
          addresses = SharedAddresses(*this, buffer, plan.addresses)](Point origin) mutable {
    Registers registers(total);
    for (auto [instruction, numbers] : llvm::enumerate(plan.registers)) {
      Int offset =
          addresses.at(origin + locate(plan.addresses.registers, static_cast<int>(instruction)));
      scatter(plan.kind != AccessPlan::Kind::Vector
                  ? readSpecial(plan, offset, element)
                  : unpack(loadVector(builder, sharedMemory(element),
                                      {builder, sharedIndex(offset, element)},
                                      VectorType::get(plan.width, element))),
              numbers, registers);
    }
    return registers;
  };
}

void KernelEmitter::writeShared(Value buffer, const SharedAccess &access, ArrayRef<Value> values) {
  auto type = cast<SharedType>(buffer.getType());
  Type element = type.getElementType();
  AccessPlan plan = planSharedAccess(access, type.getTile(), kernel.target.shared);
  SharedAddresses addresses(*this, buffer, plan.addresses);
  when(isFirstCopy(access.layout), [&] {
    for (auto [instruction, numbers] : llvm::enumerate(plan.registers)) {
      Int offset = addresses.at(locate(plan.addresses.registers, static_cast<int>(instruction)));
      if (plan.kind != AccessPlan::Kind::Vector)
        writeSpecial(plan, offset, gather(values, numbers));
      else
        storeVector(builder, sharedMemory(element), {builder, sharedIndex(offset, element)},
                    pack(gather(values, numbers)));
    }
  });

  auto readsByHardware = [](Operation *user) {
    auto copy = dyn_cast<CopyOutOp>(user);
    return copy ? copy.getEngine() == CopyEngine::Tensor : isa<MmaOp>(user);
  };
  if (llvm::any_of(usersOf(buffer), readsByHardware))
    publishWrites();
}

void KernelEmitter::emitKeep(KeepOp op) {
  constexpr int kVectorsOverBanks = 8;
  SharedTile tile = op.getBuffer().getType().getTile();
  int dim = static_cast<int>(op.getDim()), extent = tile.shape[dim];
  int width = dim == tile.layout.contiguous ? 1 : tile.widestAccess();
  Type element = op.getBuffer().getType().getElementType();
  Value zeros =
      arith::ConstantOp::create(builder, builder.getZeroAttr(VectorType::get(width, element)));

  // Otherwise the addresses are computed once, and fill the registers.
  llvm::SaveAndRestore sameLane(lane);
  renameLane();
  // So many threads share each row or column that is zeroed.
  int sharers =
      std::gcd(tile.shape[1 - dim] / width, width > 1 ? kVectorsOverBanks : crew.threads());
  Int thread = threadInCrew();
  auto zeroLine = [&](OpBuilder &, Location, Value line, ValueRange) {
    for (int across = 0; across < tile.shape[1 - dim]; across += sharers * width) {
      Position position{Int(builder, line), thread % sharers * width + across};
      Int offset = Int(builder, buffers.lookup(op.getBuffer())) +
                   tile.offset(position[dim], position[1 - dim]);
      storeVector(builder, sharedMemory(element), {builder, sharedIndex(offset, element)}, zeros);
    }
    scf::YieldOp::create(builder);
  };
  auto clamp = [&](Value bound) { return scalar(bound).max(0).min(extent).toI32(); };
  for (auto [first, end] :
       {std::pair(i32(0), clamp(op.getBegin())), std::pair(clamp(op.getEnd()), i32(extent))})
    if (end.known() != 0)
      scf::ForOp::create(builder, first + thread / sharers, end, i32(crew.threads() / sharers),
                         ValueRange(), zeroLine);
  if (!isa_and_nonnull<KeepOp>(op->getNextNode()))
    publishWrites();
}

//===-- Copies ------------------------------------------------------------===//

void KernelEmitter::emitCopy(CopyOp op) {
  Value buffer = op.getTile();
  int width = provenWidth(op);
  SharedAccess access = copyAccess(kernel, op, buffer, width);
  auto slot = buffer.getDefiningOp<AcquireOp>();
  if (!slot || op.getEngine() != CopyEngine::Async)
    return writeShared(buffer, access, loadWindow(op, access.layout, width));

  SharedTile tile = op.getTile().getType().getTile();
  AccessPlan plan = planVectors(access.layout, majorDim(op), width);
  auto type = VectorType::get(plan.width, elementOf(op.getMemref()));
  GlobalAddresses sources(*this, op, access.layout);
  SharedAddresses destinations(*this, buffer, access.layout);
  when(isFirstCopy(access.layout), [&] {
    for (int instruction = 0; instruction < count(plan.addresses.registers); ++instruction) {
      Point step = locate(plan.addresses.registers, instruction);
      if (!kernel.target.asyncCopiesAreLinear) {
        copyAsync(sources.at(step), destinations.at(step), type);
        continue;
      }
      // Each lane fills the next place, so it fetches whichever element the swizzle keeps there.
      Position first = threadPosition({{}, {}, access.layout.warps});
      Int start = tile.orderedOffset(first[kRow], first[kColumn]) +
                  tile.orderedOffset(step[kRow], step[kColumn]);
      Position element = tile.elementAt(start + Int(builder, lane) * kVectorBytes);
      copyAsync(sources.at(element, {0, 0}), Int(builder, buffers.lookup(buffer)) + start, type);
    }
  });
  rings[slot.getRing()].asyncCopies += count(plan.addresses.registers);
}

Int KernelEmitter::isAlignedForVectors(GlobalAccess op) {
  Value memref = op.getMemref();
  int major = majorDim(op), contiguous = op.getDims()[major], bytes = bytesOf(elementOf(memref));
  Int zero = Int::index(builder, 0);
  Value start = window(memref, SmallVector<Int>(op.getIndices().size(), zero));
  Int elements = scalar(op.getIndices()[contiguous]) | limit(op, major).value_or(zero).toIndex();
  for (int dim = 0; std::cmp_less(dim, op.getIndices().size()); ++dim)
    if (dim != contiguous)
      elements = elements | stride(memref, dim);
  return ((windowAddress(start) | elements * bytes) % kVectorBytes).equals(0);
}

void KernelEmitter::copyOutByThreads(CopyOutOp op) {
  auto copy = [&](int width) {
    SharedAccess access = copyAccess(kernel, op, op.getTile(), width);
    storeWindow(op, access.layout, width, sharedReader(op.getTile(), access)({0, 0}));
  };
  SmallVector<int, 2> widths = copyOutWidths(op);
  when(
      widths.size() == 1 ? always() : isAlignedForVectors(op), [&] { copy(widths.front()); },
      [&] { copy(widths.back()); });
}
