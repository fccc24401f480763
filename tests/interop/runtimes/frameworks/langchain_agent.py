"""A LangChain agent with the stock tools. It does each task in its arguments, in one thread."""

import sys

from langchain.agents import create_agent
from langchain_community.agent_toolkits import FileManagementToolkit, SQLDatabaseToolkit
from langchain_community.tools import ShellTool
from langchain_community.utilities import SQLDatabase
from langchain_core.tools import tool
from langchain_experimental.tools import PythonAstREPLTool, PythonREPLTool
from langchain_openai import ChatOpenAI


@tool
def count_rows() -> str:
    """Counts the report's rows."""
    return "rows=3"


model = ChatOpenAI(model="m1")
database = SQLDatabase.from_uri("sqlite:///shop.db")
tools = [count_rows, PythonREPLTool(), PythonAstREPLTool(), ShellTool()]
tools += FileManagementToolkit().get_tools()
tools += SQLDatabaseToolkit(db=database, llm=model).get_tools()
agent = create_agent(model, tools)

messages = []
for task in sys.argv[1:]:
    messages = agent.invoke({"messages": [*messages, ("user", task)]})["messages"]
    print("answer:", messages[-1].text)
