import ctypes
from pathlib import Path

import pytest
import tile_mlir


@pytest.fixture(scope="session", autouse=True)
def private_cache(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TILE_MLIR_CACHE", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture(scope="session")
def gpu():
    if not pytest.importorskip("torch").cuda.is_available():
        pytest.skip("needs a GPU")


@pytest.fixture(scope="session")
def stand_in_library():
    path = Path(tile_mlir.__file__).parents[2] / "test" / "StandIns" / "libcuda.so.1"
    if Path("/dev/nvidiactl").exists() or not path.exists():
        pytest.skip("needs the stand-in for CUDA, on a machine without the real one")
    library = ctypes.CDLL(str(path))
    library.takeCudaLog.restype = ctypes.c_char_p
    return library


@pytest.fixture
def driver_log(stand_in_library):
    """Loads the stand-in driver. Calling it gives the lines since the last call."""
    stand_in_library.takeCudaLog()

    def take(kind):
        lines = stand_in_library.takeCudaLog().decode().splitlines()
        return [line for line in lines if line.startswith(kind)]

    return take
