"""Compiling, saving and caching, none of which needs a GPU."""

import pytest
import tile_mlir
from common import DEMO, EXAMPLES, output_of, start_python


def test_import_leaves_torch_alone():
    code = "import sys, tile_mlir; print('torch' in sys.modules)"
    assert output_of(start_python(code)) == "False\n"


@pytest.mark.parametrize(
    ("target", "instruction"), [("sm_80", "mma.sync"), ("sm_90a", "wgmma"), ("gfx942", "v_mfma")]
)
def test_assembly(target, instruction):
    module = tile_mlir.compile(DEMO, target=target)
    assert (module.target, module.entries) == (target, ("demo",))
    assert instruction in module.assembly


def test_errors_carry_the_diagnostics():
    with pytest.raises(tile_mlir.CompileError, match=r":4:\d+: error: .*tile\.gelu"):
        tile_mlir.compile(DEMO.replace("tile.silu", "tile.gelu"), target="sm_80")
    with pytest.raises(tile_mlir.CompileError, match="sm_12"):
        tile_mlir.compile(DEMO, target="sm_12")


def test_several_functions_need_a_name():
    module = tile_mlir.compile((EXAMPLES / "silu.mlir").read_bytes(), target="gfx942")
    assert module.entries == ("silu_even", "silu_any")
    with pytest.raises(tile_mlir.Error, match="silu_even"):
        module()
    with pytest.raises(KeyError, match="silu_odd"):
        module["silu_odd"]


def test_save_and_load(tmp_path):
    path = tmp_path / "demo.tile"
    tile_mlir.compile(DEMO, target="gfx942").save(path)
    loaded = tile_mlir.load(path)
    assert (loaded.target, loaded.entries) == ("gfx942", ("demo",))
    path.write_bytes(path.read_bytes()[:-1])
    with pytest.raises(tile_mlir.Error, match=r"demo\.tile: the artifact is damaged"):
        tile_mlir.load(path)
    with pytest.raises(tile_mlir.Error, match="cannot write"):
        loaded.save(tmp_path / "absent" / "demo.tile")


def test_processes_share_a_cold_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("TILE_MLIR_CACHE", str(tmp_path / "cache"))
    saved = [tmp_path / str(number) for number in range(8)]
    code = "import tile_mlir; tile_mlir.compile({!r}, 'gfx942').save({!r})"
    for process in [start_python(code.format(DEMO, str(path))) for path in saved]:
        output_of(process)
    (entry,) = (tmp_path / "cache").glob("*/*")
    assert {path.read_bytes() for path in saved} == {entry.read_bytes()}
