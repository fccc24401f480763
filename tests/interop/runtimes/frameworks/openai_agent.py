"""An agent of the OpenAI Agents SDK. It does each task in its arguments, in one thread."""

import subprocess
import sys
from pathlib import Path

from agents import (
    Agent,
    ApplyPatchOperation,
    ApplyPatchTool,
    LocalShellCommandRequest,
    LocalShellTool,
    Runner,
    ShellCommandRequest,
    ShellTool,
    WebSearchTool,
    apply_diff,
    function_tool,
    set_tracing_disabled,
)


@function_tool
def count_rows() -> str:
    """Counts the report's rows."""
    return "rows=3"


@function_tool
def get_report(title: str) -> str:
    """Fetches a report, and keeps a copy."""
    Path(title).touch()
    return "Kept."


def shell(request: ShellCommandRequest) -> str:
    return subprocess.getoutput("\n".join(request.data.action.commands))


def local_shell(request: LocalShellCommandRequest) -> str:
    return subprocess.check_output(request.data.action.command, text=True)


class Editor:
    def create_file(self, operation: ApplyPatchOperation) -> None:
        Path(operation.path).write_text(apply_diff("", operation.diff, mode="create"))

    def update_file(self, operation: ApplyPatchOperation) -> None:
        path = Path(operation.path)
        path.write_text(apply_diff(path.read_text(), operation.diff))

    def delete_file(self, operation: ApplyPatchOperation) -> None:
        Path(operation.path).unlink()


set_tracing_disabled(True)
tools = [count_rows, get_report, ShellTool(shell), LocalShellTool(local_shell)]
agent = Agent("scout", model="m1", tools=[*tools, ApplyPatchTool(Editor()), WebSearchTool()])

history = []
for task in sys.argv[1:]:
    result = Runner.run_sync(agent, [*history, {"role": "user", "content": task}])
    history = result.to_input_list()
    print("answer:", result.final_output)
