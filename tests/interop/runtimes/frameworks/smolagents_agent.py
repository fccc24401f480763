"""smolagents' ToolCallingAgent. It does each task in its arguments, in one thread."""

import sys
from pathlib import Path

from smolagents import LogLevel, OpenAIModel, PythonInterpreterTool, ToolCallingAgent, tool


@tool
def count_rows() -> str:
    """Counts the report's rows."""
    return "rows=3"


@tool
def get_report(title: str) -> str:
    """Fetches a report, and keeps a copy.

    Args:
        title: The report's title.
    """
    Path(title).touch()
    return "Kept."


tools = [count_rows, get_report, PythonInterpreterTool(authorized_imports=["pathlib"])]
agent = ToolCallingAgent(tools, OpenAIModel("m1"), verbosity_level=LogLevel.OFF)
for task in sys.argv[1:]:
    print("answer:", agent.run(task, reset=False))
