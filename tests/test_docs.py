"""Run every ```console block of README*.md and docs/**/*.md. Other blocks, ```sh included, are not run.

Each page runs in one bash, top to bottom, in its own scratch folder that has a copy of examples/.
`lakegate` and the tests' `python` are on PATH. Variables and `cd` carry over, and background jobs end with the page.

- A line that starts with `$ ` is a command. It goes on after a final backslash, and through a heredoc.
- The lines after it are its whole output, stdout and stderr together. Spacing is ignored; `...` matches anything.
- The status must be 0, unless the command ends in a comment such as `# exits 1`.

One page: pytest tests/test_docs.py -k loading
"""

import contextlib
import os
import re
import shutil
import signal
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parent.parent
PAGES = sorted([*ROOT.glob("README*.md"), *ROOT.glob("docs/**/*.md")])


@dataclass
class Step:
    line: int
    command: str
    expected: str = ""

    @property
    def status(self):
        stated = re.search(r"# exits (\d+)$", self.command, re.MULTILINE)
        return int(stated[1]) if stated else 0


def steps_of(text):
    steps = []
    for block in re.finditer(r"^```console\n(.*?)^```$", text, re.MULTILINE | re.DOTALL):
        assert block[1].startswith("$ "), f"a console block starts with a command:\n{block[1]}"
        lines = enumerate(block[1].splitlines(), text.count("\n", 0, block.start(1)) + 1)
        for number, line in lines:
            if not line.startswith("$ "):
                steps[-1].expected += line + "\n"
                continue
            command = [line[2:]]
            while command[-1].endswith("\\"):
                command.append(next(lines)[1])
            if heredoc := re.search(r"(?<!<)<<\s*['\"]?(\w+)", "\n".join(command)):
                while command[-1] != heredoc[1]:
                    command.append(next(lines)[1])
            steps.append(Step(number, "\n".join(command)))
    return steps


def matches(expected, output):
    first, *rest = "".join(expected.split()).split("...")
    output = "".join(output.split())
    if not rest:
        return output == first
    if not output.startswith(first):
        return False
    output = output[len(first) :]
    for piece in rest[:-1]:
        if piece not in output:
            return False
        output = output[output.index(piece) + len(piece) :]
    return output.endswith(rest[-1])


def run_steps(steps, binary, scratch):
    """The output and status of each step."""
    folder, results, programs = scratch / "page", scratch / "results", scratch / "bin"
    shutil.copytree(ROOT / "examples", folder / "examples")
    results.mkdir()
    programs.mkdir()
    (programs / "lakegate").symlink_to(binary)
    script = "".join(
        f'{{ {step.command}\n}} >"$RESULTS/{step.line}.out" 2>&1\necho $? >"$RESULTS/{step.line}.status"\n'
        for step in steps
    )
    path = os.pathsep.join([str(programs), str(Path(sys.executable).parent), os.environ["PATH"]])
    env = {**os.environ, "PATH": path, "RESULTS": str(results)}
    shell = subprocess.Popen(
        ["bash", "-c", script], cwd=folder, env=env, stdin=subprocess.DEVNULL, start_new_session=True
    )
    try:
        shell.wait(timeout=300)
    finally:
        with contextlib.suppress(ProcessLookupError):
            os.killpg(shell.pid, signal.SIGKILL)
    return [
        ((results / f"{step.line}.out").read_text("utf-8"), int((results / f"{step.line}.status").read_text()))
        for step in steps
    ]


def name_of(page):
    return str(page.relative_to(ROOT))


@pytest.mark.parametrize("page", [page for page in PAGES if "```console" in page.read_text("utf-8")], ids=name_of)
def test_commands_print_what_the_page_shows(page, binary, tmp_path):
    steps = steps_of(page.read_text("utf-8"))
    wrong = [
        f"{name_of(page)}:{step.line}: $ {step.command}\n"
        f"--- the page shows (status {step.status})\n{step.expected}--- it printed (status {status})\n{output}"
        for step, (output, status) in zip(steps, run_steps(steps, binary, tmp_path), strict=True)
        if status != step.status or not matches(step.expected, output)
    ]
    if wrong:
        pytest.fail("\n".join(wrong), pytrace=False)


def anchors_of(page):
    headings = re.findall(r"^#+ (.*)", page.read_text("utf-8"), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=name_of)
def test_links_lead_to_files_and_headings(page):
    for path, anchor in re.findall(r"\]\((?!\w+:)([^)#\s]*)#?([^)\s]*)\)", page.read_text("utf-8")):
        target = page.parent / path if path else page
        assert target.exists(), path
        assert not anchor or anchor in anchors_of(target), f"{path}#{anchor}"
