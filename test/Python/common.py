"""What several test files share."""

import subprocess
import sys
from pathlib import Path

EXAMPLES = Path(__file__).parents[2] / "examples"
DEMO = (EXAMPLES / "demo.mlir").read_text()


def start_python(code):
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    return subprocess.Popen([sys.executable, "-c", code], text=True, **pipes)


def output_of(process):
    output, errors = process.communicate()
    assert process.returncode == 0, errors
    return output


def tile_run(*words, source=b""):
    """Runs the command as the package's console script does."""
    script = "from tile_mlir._compiler import tile_run; tile_run()"
    command = [sys.executable, "-c", script, *map(str, words)]
    result = subprocess.run(command, input=source, capture_output=True, check=False)
    return result.returncode, (result.stdout + result.stderr).decode()
