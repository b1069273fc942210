"""Usage: examples.py ROOT. Checks the manual's links, and runs its `console` blocks.

A page's commands run in one shell. The lines under a command must appear in its output, in order,
where `...` stands for any text.
"""

import re
import subprocess
import sys
import tempfile
from pathlib import Path

SEPARATOR = "== next command =="


def broken_links(page):
    prose = re.sub(r"`[^`\n]*`", "", page.read_text())
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", prose):
        path = page.parent / (target or page.name)
        if not path.exists():
            yield f"there is no {target}"
        elif anchor:
            titles = re.findall(r"^#+ (.*)", path.read_text().lower(), re.MULTILINE)
            if anchor not in (title.replace(" ", "-") for title in titles):
                yield f"{path.name} has no heading {anchor}"


def wrong_examples(page, root):
    text = "".join(re.findall(r"```console\n(.*?)```", page.read_text(), re.DOTALL))
    steps = [step.splitlines() for step in re.split(r"(?m)^\$ ", text.replace("\\\n", ""))[1:]]
    script = "exec 2>&1\n" + "".join(f"{step[0]}\necho {SEPARATOR}\n" for step in steps)
    with tempfile.TemporaryDirectory() as folder:
        (Path(folder) / "examples").symlink_to(root / "examples")
        run = subprocess.run(["bash", "-ec", script], cwd=folder, capture_output=True, text=True)
    outputs = run.stdout.split(SEPARATOR)
    if run.returncode:
        yield f"{steps[len(outputs) - 1][0]} failed: {outputs[-1]}"
        return
    for (command, *expected), output in zip(steps, outputs[:-1], strict=True):
        lines = iter(output.splitlines())
        for line in expected:
            pattern = ".*".join(re.escape(part.strip()) for part in line.split("..."))
            if not any(re.fullmatch(pattern, found.strip()) for found in lines):
                yield f"{command} does not print: {line}"
                break


def main():
    root = Path(sys.argv[1]).resolve()
    problems = [
        f"{page.name}: {problem}"
        for page in [root / "README.md", *sorted((root / "docs").glob("*.md"))]
        for problem in (*broken_links(page), *wrong_examples(page, root))
    ]
    sys.exit("\n".join(problems) or None)


if __name__ == "__main__":
    main()
