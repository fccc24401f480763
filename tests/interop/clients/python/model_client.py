"""The official model SDKs, which obey HTTPS_PROXY. Each assembles a streamed answer itself.

A request is `{"api": …}`. Its result is `{"text": …, "calls": [[name, arguments], …]}`.
"""

import json

from contract import BASE_URL, report, requests

KEY = "made-up"
MODEL = "sample-model"
PROMPT = "List /tmp, and get the weather."
OPENAI_URL = BASE_URL and f"{BASE_URL}/v1"


# Each SDK is slow to import, so only the one in use is.
def anthropic_messages() -> None:
    from anthropic import Anthropic

    with Anthropic(api_key=KEY, base_url=BASE_URL).messages.stream(
        model=MODEL, max_tokens=100, messages=[{"role": "user", "content": PROMPT}]
    ) as stream:
        blocks = stream.get_final_message().content
    report(
        text="".join(block.text for block in blocks if block.type == "text"),
        calls=[(block.name, block.input) for block in blocks if block.type == "tool_use"],
    )


def openai_chat() -> None:
    from openai import OpenAI

    with OpenAI(api_key=KEY, base_url=OPENAI_URL).chat.completions.stream(
        model=MODEL, messages=[{"role": "user", "content": PROMPT}]
    ) as stream:
        message = stream.get_final_completion().choices[0].message
    functions = [call.function for call in message.tool_calls or [] if call.type == "function"]
    report(text=message.content, calls=[(f.name, json.loads(f.arguments)) for f in functions])


def openai_responses() -> None:
    from openai import OpenAI

    client = OpenAI(api_key=KEY, base_url=OPENAI_URL)
    with client.responses.stream(model=MODEL, input=PROMPT) as stream:
        response = stream.get_final_response()
    calls = [item for item in response.output if item.type == "function_call"]
    report(text=response.output_text, calls=[(c.name, json.loads(c.arguments)) for c in calls])


def gemini() -> None:
    from google.genai import Client

    with Client(api_key=KEY, http_options={"base_url": BASE_URL}) as client:
        chunks = list(client.models.generate_content_stream(model=MODEL, contents=PROMPT))
    report(
        text="".join(part.text or "" for chunk in chunks for part in chunk.parts or []),
        calls=[(call.name, call.args) for chunk in chunks for call in chunk.function_calls or []],
    )


APIS = {api.__name__: api for api in (anthropic_messages, openai_chat, openai_responses, gemini)}

for request in requests():
    APIS[request["api"]]()
