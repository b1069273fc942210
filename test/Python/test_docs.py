"""The manual's Python examples."""

import re

import pytest
import tile_mlir
from common import EXAMPLES


def blocks(page):
    return re.findall(r"```python\n(.*?)```", (EXAMPLES.parent / page).read_text(), re.DOTALL)


def test_compiling_and_saving(tmp_path, monkeypatch, capsys):
    (tmp_path / "examples").symlink_to(EXAMPLES)
    monkeypatch.chdir(tmp_path)
    exec(blocks("docs/python.md")[-1], {})
    assert "wgmma" in capsys.readouterr().out
    assert list(tile_mlir.load("demo.tile").entries) == ["demo"]


@pytest.mark.usefixtures("gpu")
@pytest.mark.parametrize("page", ["README.md", "docs/python.md"])
def test_pytorch(page):
    names = {}
    for block in blocks(page):
        if "tile." in block.replace("demo.tile", ""):
            exec(block, names)
    assert names["y"].shape == names["x"].shape
    assert names["y"].isfinite().all()
