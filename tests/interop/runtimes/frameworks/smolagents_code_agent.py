"""smolagents' CodeAgent, which is offered no tools and runs the model's text as Python."""

import sys

from smolagents import AgentGenerationError, CodeAgent, LogLevel, OpenAIModel

agent = CodeAgent(
    [], OpenAIModel("m1"), additional_authorized_imports=["pathlib"], verbosity_level=LogLevel.OFF
)
for task in sys.argv[1:]:
    try:
        print("answer:", agent.run(task, reset=False))
    except AgentGenerationError as error:
        print("answer:", error)
