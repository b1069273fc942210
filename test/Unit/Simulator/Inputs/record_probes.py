"""Runs the probes on an H100 and prints probes.txt with the digests of their output.

It needs only the CUDA driver and the probes' PTX:

    opt -passes=always-inline probes.ll | llc -mcpu=sm_90a -mattr=+ptx87 -o probes.ptx
    python3 record_probes.py probes.ptx > recorded.txt
"""

import argparse
import ctypes
import hashlib
from ctypes import byref, c_size_t, c_uint32, c_uint64, c_void_p
from pathlib import Path
from typing import Any

BUFFER_BYTES = 32768
SHARED_BYTES = BUFFER_BYTES + 8
THREADS = 128

# From cuda.h.
TENSOR_MAP_UINT16 = 1
TENSOR_MAP_SWIZZLES = {0: 0, 32: 1, 64: 2, 128: 3}
ATTRIBUTE_CLUSTER_DIMENSION = 4


class LaunchAttribute(ctypes.Structure):
    """CUlaunchAttribute."""

    _fields_ = (("id", c_uint32), ("padding", c_uint32), ("value", c_uint32 * 16))


class LaunchConfig(ctypes.Structure):
    """CUlaunchConfig."""

    _fields_ = (
        ("grid", c_uint32 * 3),
        ("block", c_uint32 * 3),
        ("shared_bytes", c_uint32),
        ("stream", c_void_p),
        ("attributes", ctypes.POINTER(LaunchAttribute)),
        ("attribute_count", c_uint32),
    )


class Gpu:
    """The first device, with the probes loaded."""

    def __init__(self, ptx: bytes) -> None:
        self.driver = ctypes.CDLL("libcuda.so.1")
        context = c_void_p()
        self.module = c_void_p()
        self.call("cuInit", 0)
        self.call("cuDevicePrimaryCtxRetain", byref(context), 0)
        self.call("cuCtxSetCurrent", context)
        self.call("cuModuleLoadData", byref(self.module), ptx)
        self.buffers = {"in": c_uint64(), "out": c_uint64()}
        for address in self.buffers.values():
            self.call("cuMemAlloc_v2", byref(address), c_size_t(BUFFER_BYTES))

    def call(self, name: str, *arguments: object) -> None:
        """Calls the driver, and ends the program if that fails."""
        if status := getattr(self.driver, name)(*arguments):
            raise SystemExit(f"{name} failed with CUDA error {status}")

    def launch(self, kernel: str, blocks: int, cluster: int, parameters: list[Any]) -> None:
        """Queues a kernel, whose parameters are ctypes values."""
        function = c_void_p()
        self.call("cuModuleGetFunction", byref(function), self.module, kernel.encode())
        attribute = LaunchAttribute(ATTRIBUTE_CLUSTER_DIMENSION, 0, (cluster, 1, 1))
        config = LaunchConfig(
            (blocks, 1, 1), (THREADS, 1, 1), SHARED_BYTES, None, ctypes.pointer(attribute), 1
        )
        addresses = (c_void_p * len(parameters))(*map(ctypes.addressof, parameters))
        self.call("cuLaunchKernelEx", byref(config), function, addresses, None)

    def encode(self, description: str) -> ctypes.Array[ctypes.c_char]:
        """The tensor map that probes.txt describes."""
        buffer, width, swizzle = description.split(",")
        storage = ctypes.create_string_buffer(256)
        encoded = (ctypes.c_char * 128).from_buffer(storage, -ctypes.addressof(storage) % 128)
        sizes, strides = (c_uint64 * 3)(101, 30, 3), (c_uint64 * 2)(256, 8192)
        box, steps = (c_uint32 * 3)(int(width), 20, 2), (c_uint32 * 3)(1, 1, 1)
        tensor = (TENSOR_MAP_UINT16, 3, self.buffers[buffer], sizes, strides, box, steps)
        modes = (0, TENSOR_MAP_SWIZZLES[int(swizzle)], 0, 0)
        self.call("cuTensorMapEncodeTiled", encoded, *tensor, *modes)
        return encoded

    def run(self, columns: list[str]) -> bytes:
        """The output of the probe on one line of probes.txt."""
        _, kernel, mask, bits, cluster, tensor_map, arguments, _ = columns
        pattern = [self.buffers["in"], c_uint32(int(mask, 0)), c_uint32(int(bits, 0))]
        self.launch("fill", BUFFER_BYTES // 4 // THREADS, 1, pattern)
        self.call("cuMemsetD8_v2", self.buffers["out"], 0, c_size_t(BUFFER_BYTES))
        parameters: list[Any] = list(self.buffers.values())
        if tensor_map != "-":
            parameters.append(self.encode(tensor_map))
        if arguments != "-":
            parameters += [c_uint64(int(argument, 0)) for argument in arguments.split(",")]
        self.launch(kernel, int(cluster), int(cluster), parameters)
        output = ctypes.create_string_buffer(BUFFER_BYTES)
        self.call("cuMemcpyDtoH_v2", output, self.buffers["out"], c_size_t(BUFFER_BYTES))
        return output.raw


def main() -> None:
    """Prints the table."""
    parser = argparse.ArgumentParser(description="Records the probes' output on an H100.")
    parser.add_argument("ptx", type=Path)
    parser.add_argument("--outputs", type=Path, help="a folder for each probe's whole output")
    options = parser.parse_args()
    gpu = Gpu(options.ptx.read_bytes())
    for line in Path(__file__).with_name("probes.txt").read_text().splitlines():
        if line.startswith("#"):
            print(line)
            continue
        columns = line.split()
        output = gpu.run(columns)
        print(*columns[:-1], hashlib.sha256(output).hexdigest()[:16], flush=True)
        if options.outputs:
            (options.outputs / f"{columns[0]}.bin").write_bytes(output)


if __name__ == "__main__":
    main()
