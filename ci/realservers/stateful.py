"""The servers that ci/fixes patches, and how each piece of printed code is pasted into one."""

import json
import re
import shutil
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from . import places
from .errors import SetupError
from .tools import run

SAVE, EOF, SIGNAL = "Save by renaming", "Clean up after EOF", "Clean up after a signal"
OUTPUTS = "Survive a broken output"
# The pieces that a report prints together.
NODE_FIXES = ((SAVE,), (EOF, SAVE), (OUTPUTS,))
GO_FIXES = ((SAVE,), (SIGNAL, SAVE), (OUTPUTS, SIGNAL, SAVE))
# What slow-disk.cjs is to Node. Go has no preload, so its writes are redirected in the source.
SLOW_GO_DISK = """
func writeSlowly(path string, data []byte, mode os.FileMode) error {
    os.WriteFile(path, nil, mode)
    time.Sleep(150 * time.Millisecond)
    return os.WriteFile(path, data, mode)
}
"""


@dataclass(frozen=True)
class Server:
    name: str
    # Its entry in packages.toml.
    package: str
    # A package under node_modules, or a file under fixtures/.
    source: str
    tool: str
    # MARK stands for a note, and {data} for the server's folder, here and in `env` and `args`.
    arguments: object
    env: Mapping[str, str] = field(default_factory=lambda: {"DATA": "{data}"})
    args: Sequence[str] = ()
    entry: str = "dist/index.js"
    # The file that writes its data in place, if one does.
    writer: str | None = "dist/index.js"
    fixes: Sequence[tuple[str, ...]] = NODE_FIXES
    # A finding that a piece has to take away.
    mends: Mapping[str, str] = field(default_factory=lambda: {OUTPUTS: "broken-stdout:no-crash"})
    # For a language that gets no code: the failing findings that are not the SDK's.
    own_findings: Sequence[str] = ()

    @property
    def language(self) -> str:
        return {".go": "go", ".py": "python"}.get(Path(self.source).suffix, "typescript")


ENTITIES = {"entities": [{"name": "MARK", "entityType": "note", "observations": ["some text"]}]}
TASKS = json.dumps([{"name": "MARK", "description": "about MARK", "implementationGuide": "none"}])
NOTE = {"text": "MARK"}
SERVERS = (
    Server(
        "memory",
        "stateful",
        "@modelcontextprotocol/server-memory",
        "create_entities",
        ENTITIES,
        env={"MEMORY_FILE_PATH": "{data}/memory.jsonl"},
    ),
    Server(
        "knowledge-graph",
        "stateful",
        "@itseasy21/mcp-knowledge-graph",
        "create_entities",
        ENTITIES,
        env={"MEMORY_FILE_PATH": "{data}/memory.jsonl"},
    ),
    Server(
        "taskmanager",
        "stateful",
        "@kazuph/mcp-taskmanager",
        "request_planning",
        {"originalRequest": "MARK", "tasks": [{"title": "a task", "description": "some text"}]},
        env={"TASK_MANAGER_FILE_PATH": "{data}/tasks.json"},
    ),
    Server(
        "shrimp",
        "stateful",
        "mcp-shrimp-task-manager",
        "split_tasks",
        {"updateMode": "append", "tasksRaw": TASKS},
        env={"DATA_DIR": "{data}"},
        writer="dist/models/taskModel.js",
        # It stays after EOF for a reason that no piece mends, so a report withholds the piece for its crash.
        fixes=((SAVE,), (EOF, SAVE)),
    ),
    Server(
        "memory-bank",
        "stateful",
        "@allpepper/memory-bank-mcp",
        "memory_bank_write",
        {"projectName": "notes", "fileName": "MARK.md", "content": "MARK"},
        env={"MEMORY_BANK_ROOT": "{data}"},
        entry="dist/main/index.js",
        writer="dist/infra/filesystem/repositories/fs-file-repository.js",
    ),
    Server(
        "filesystem",
        "stateful",
        "@modelcontextprotocol/server-filesystem",
        "write_file",
        {"path": "MARK.md", "content": "MARK"},
        args=["{data}"],
        writer=None,
        fixes=((EOF,), (OUTPUTS,)),
    ),
    Server(
        "notes-sdk-1",
        "stateful",
        "stateful/notes.mjs",
        "add",
        NOTE,
        entry="notes.mjs",
        writer="notes.mjs",
        fixes=((SAVE,), (EOF, SAVE), (OUTPUTS, EOF, SAVE)),
        mends={EOF: "eof:exit-on-eof", OUTPUTS: "broken-stdout:no-crash"},
    ),
    Server(
        "notes-server-2",
        "typescript-2.6.0",
        "stateful/notes.mjs",
        "add",
        NOTE,
        entry="notes.mjs",
        writer="notes.mjs",
        fixes=((SAVE,), (EOF, SAVE)),
        mends={EOF: "eof:exit-on-eof"},
    ),
    Server(
        "notes-go",
        "go",
        "go/notes/main.go",
        "add",
        NOTE,
        entry="main.go",
        writer="main.go",
        fixes=GO_FIXES,
        mends={SIGNAL: "sigterm:no-orphans", OUTPUTS: "broken-stdout:no-orphans"},
    ),
    Server(
        "pool",
        "python-2.4.1",
        "stateful/pool.py",
        "square",
        {"number": 7},
        entry="pool.py",
        fixes=(),
        own_findings=("sigterm:no-orphans",),
    ),
)


def patched(server: Server, pieces: Mapping[str, str], folder: Path) -> list[str]:
    """Copy the server into the folder, paste in the pieces as their comments say, and return its command."""
    prefix, copy = places.cache() / server.package, folder / "server"
    if (fixture := places.FIXTURES / server.source).is_file():
        copy.mkdir()
        shutil.copy(fixture, copy)
    else:
        shutil.copytree(prefix / "node_modules" / server.source, copy, symlinks=True)
    entry = copy / server.entry
    if server.language == "python":
        return [str(prefix / "bin" / "python"), str(entry)]
    if server.language == "go":
        for title, code in pieces.items():
            _paste_go(title, code, entry)
        _edit(entry, r"os\.WriteFile\(", "writeSlowly(")
        _edit(entry, r"\Z", _verbatim(SLOW_GO_DISK))
        for name in ("go.mod", "go.sum"):
            shutil.copy(prefix / name, copy)
        run("go", "build", "-buildvcs=false", "-o", "notes", ".", cwd=copy)
        return [str(copy / "notes")]
    (folder / "node_modules").symlink_to(prefix / "node_modules")
    if server.package == "typescript-2.6.0":
        _edit(entry, r"sdk/server/mcp\.js", "server")
        _edit(entry, r"sdk/server/stdio\.js", "server/stdio")
    for title, code in pieces.items():
        _paste_node(title, code, copy / server.writer if title == SAVE and server.writer else entry)
    return ["node", str(entry), *server.args]


def _paste_node(title: str, code: str, file: Path) -> None:
    if title == SAVE:
        _edit(file, r"\bfs\.writeFile\(", "saveFile(")
    elif title == EOF and "function cleanup" in file.read_text(encoding="utf-8"):
        _edit(file, r'(process\.on\("SIG\w+"), cleanup\)', r"\1, cleanUpOnce)")
        _edit(file, r"(setInterval\(.*\));", r"\1.unref();")
    elif title == EOF:
        code += "function cleanup() {}\n"
    _edit(file, r"\A(#!.*\n)?", r"\g<0>" + _verbatim(code))


def _paste_go(title: str, code: str, file: Path) -> None:
    if title == SAVE:
        _edit(file, r"os\.WriteFile\(", "saveFile(")
    place, new = {
        SAVE: (r"\Z", ""),
        SIGNAL: (r"(?s)\tif err := server\.ServeStdio.*?}\n", ""),
        OUTPUTS: (r"func main\(\) {\n", r"\g<0>"),
    }[title]
    _edit(file, place, new + _verbatim(code))
    for name in re.split(r", | and ", re.findall(r"Import (.*)\.", code)[0]):
        if f'"{name}"' not in file.read_text(encoding="utf-8"):
            _edit(file, r"import \(\n", rf'\g<0>"{name}"\n')


def _verbatim(code: str) -> str:
    return code.replace("\\", r"\\")


def _edit(file: Path, pattern: str, replacement: str) -> None:
    text, count = re.subn(pattern, replacement, file.read_text(encoding="utf-8"))
    if count == 0:
        raise SetupError(f"{file} has nothing that matches {pattern}")
    file.write_text(text, encoding="utf-8")
