#include "SizeSolver.h"

#include "tile/Runtime/Artifact.h"

using namespace mlir;
using namespace mlir::tile;
using runtime::kDynamic;

int64_t *SizeSolver::Constraint::find(StringRef name) const {
  auto found = sizes.find(name);
  return found == sizes.end() ? nullptr : found->second.front();
}

SizeSolver::SizeSolver(Operation *function) {
  function->walk([&](Operation *op) {
    Constraint constraint{getNamedShapes(op)};
    for (const NamedShape &shape : constraint.shapes)
      for (auto [name, size] : llvm::zip(shape.dims, sizesOf(shape.value)))
        constraint.sizes[name].push_back(&size);
    if (!constraint.shapes.empty())
      constraints.push_back(std::move(constraint));
  });
}

MutableArrayRef<int64_t> SizeSolver::sizesOf(Value value) {
  auto [entry, isNew] = shapes.try_emplace(value.getAsOpaquePointer());
  if (isNew)
    for (int64_t size : cast<ShapedType>(value.getType()).getShape())
      entry->second.push_back(ShapedType::isDynamic(size) ? kDynamic : size);
  return entry->second;
}

void SizeSolver::propagate() {
  bool changed = true;
  auto learn = [&](int64_t *size, int64_t value) {
    if (size && *size == kDynamic && value != kDynamic) {
      *size = value;
      changed = true;
    }
  };
  while (std::exchange(changed, false)) {
    for (const Constraint &constraint : constraints) {
      for (const auto &equal : constraint.sizes)
        for (int64_t *from : equal.second)
          for (int64_t *to : equal.second)
            learn(to, *from);
      for (auto [name, firstName, secondName, divisor] : kDerivedSizes) {
        int64_t one = 1, *first = constraint.find(firstName);
        int64_t *second = secondName.empty() ? &one : constraint.find(secondName);
        if (first && second && *first != kDynamic && *second != kDynamic)
          learn(constraint.find(name), llvm::divideCeilSigned(*first * *second, divisor));
      }
    }
  }
}

bool SizeSolver::isDerived(const int64_t &size) const {
  return llvm::any_of(constraints, [&](const Constraint &constraint) {
    return llvm::any_of(kDerivedSizes, [&](const DerivedSize &derived) {
      return llvm::is_contained(constraint.sizes.lookup(derived.name), &size);
    });
  });
}
