"""Usage: tidy.py BUILD. Runs clang-tidy on each source that has changed since it last passed.

A source has changed if its command has, or any file of the checkout that its last build read.
"""

import hashlib
import json
import os
import shlex
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent


def fingerprint(build: Path, command: str) -> str:
    words = shlex.split(command)
    query = ["ninja", "-C", str(build), "-t", "deps", words[words.index("-o") + 1]]
    listing = subprocess.run(query, check=True, capture_output=True, text=True).stdout
    inputs = [build / line.strip() for line in listing.splitlines() if line.startswith(" ")]
    digest = hashlib.sha256(command.encode())
    for path in [ROOT / ".clang-tidy", Path(words[-1]), *inputs]:
        if path.is_relative_to(ROOT) and path.suffix != ".pch":
            digest.update(path.read_bytes())
    return digest.hexdigest()


def passes(build: Path, source: str, command: str) -> bool:
    stamp = build / "tidy" / fingerprint(build, command)
    if stamp.exists():
        return True
    tidy = ["clang-tidy", "--quiet", "-p", str(build), source]
    result = subprocess.run(tidy, check=False, capture_output=True, text=True)
    if result.returncode:
        print(result.stdout + result.stderr, flush=True)
        return False
    stamp.touch()
    return True


def main() -> int:
    build = Path(sys.argv[1]).resolve()
    (build / "tidy").mkdir(exist_ok=True)
    commands = {
        entry["file"]: entry["command"]
        for entry in json.loads((build / "compile_commands.json").read_text())
        if Path(entry["file"]).is_relative_to(ROOT)
        and not Path(entry["file"]).is_relative_to(build)
    }
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        results = list(pool.map(lambda item: passes(build, *item), commands.items()))
    print(f"clang-tidy: {sum(results)} of {len(results)} files pass")
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
