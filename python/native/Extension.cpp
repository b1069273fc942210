// The module tile_mlir._native. _native.pyi describes it.

#include "Calls.h"
#include "tile/Runtime/Files.h"
#include "tile/Runtime/Serialization.h"

#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

using namespace mlir::tile::python;
using namespace mlir::tile::runtime;
using std::filesystem::path;

using NamedType = std::pair<std::string, std::vector<int64_t>>;

static std::vector<TensorType> parseTypes(const std::vector<NamedType> &types) {
  std::vector<TensorType> parsed;
  for (const auto &[element, shape] : types)
    parsed.push_back({parseElementType(element).value(), shape});
  return parsed;
}

static Module compile(const KernelCache &cache, nb::bytes source, const std::string &target,
                      const std::string &schedule) {
  Program program{{source.c_str(), source.size()}, target, schedule};
  nb::gil_scoped_release unlocked;
  return {cache.compile(program), Module::Origin{cache, program}};
}

static Module declare(const KernelCache &cache, const std::string &source, const std::string &entry,
                      const std::vector<std::string> &argumentNames,
                      const std::vector<NamedType> &arguments,
                      const std::vector<NamedType> &results) {
  return {{.entries = {{entry, parseTypes(arguments), parseTypes(results)}}},
          Module::Origin{cache, {source}},
          argumentNames};
}

static Module load(const path &file) {
  std::string bytes = readFile(file);
  try {
    return {deserializeArtifact(bytes), std::nullopt};
  } catch (const Error &error) {
    throw Error(file.string() + ": " + error.what());
  }
}

static std::string emit(const Module &module, const std::string &form) {
  if (!module.origin)
    throw Error("a module that was loaded from a file has no source to compile again");
  nb::gil_scoped_release unlocked;
  return module.origin->cache.emit(module.origin->program, form);
}

static std::vector<std::string> entryNames(const Module &module) {
  std::vector<std::string> names;
  for (const Entry &entry : module.artifact.entries)
    names.push_back(entry.name);
  return names;
}

static std::string defaultTarget() {
  std::string reasons;
  for (Vendor vendor : {Vendor::Nvidia, Vendor::Amd}) {
    try {
      return getGpu(vendor, 0).bestTarget();
    } catch (const Error &error) {
      reasons += std::string("\n") + error.what();
    }
  }
  throw Error("there is no GPU to take the target from, so name one, such as target=\"sm_90a\"" +
              reasons);
}

// NOLINTNEXTLINE(readability-identifier-naming)
NB_MODULE(_native, native) {
  // PyTorch's registry of ops holds on to modules past the interpreter's end.
  nb::set_leak_warnings(false);
  nb::exception<Error> error(native, "Error", PyExc_RuntimeError);
  nb::exception<CompileError> compileError(native, "CompileError", error);

  nb::class_<KernelCache>(native, "KernelCache")
      .def(nb::init<path, path>())
      .def("compile", compile)
      .def("declare", declare);
  nb::class_<Module>(native, "Module")
      .def_static("load", load)
      .def_prop_ro("target", [](const Module &module) { return module.artifact.target; })
      .def_prop_ro("entries", entryNames)
      .def("emit", emit)
      .def("save", [](const Module &module,
                      const path &file) { writeFile(file, serialize(module.snapshot())); })
      .def("call", callOnCapsules);
  nb::class_<TorchCaller>(native, "TorchCaller")
      .def(nb::init<nb::capsule, nb::dict, nb::callable, nb::callable, nb::callable>())
      .def("call", &TorchCaller::call)
      .def("dispatch", &TorchCaller::dispatch);
  nb::class_<ModuleFamily>(native, "ModuleFamily").def(nb::init<nb::callable>());
  native.def("default_target", defaultTarget);
}
