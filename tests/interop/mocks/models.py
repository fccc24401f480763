"""Model APIs that give a scripted answer and then a closing one, and refuse a faulty history."""

import asyncio
from functools import partial

from aiohttp import web

from mocks import answers
from mocks.answers import Answer
from mocks.pairing import Json, Provider

CLOSING = "That is all."
PIECE_BYTES = 7

SSE = ("text/event-stream", answers.sse_frame)
AWS = ("application/vnd.amazon.eventstream", answers.aws_frame)
LINES = ("application/x-ndjson", answers.line_frame)
APIS = {
    "messages": ("/v1/messages", answers.messages, SSE),
    "chat": ("/v1/chat/completions", answers.chat, SSE),
    "responses": ("/v1/responses", answers.responses, SSE),
    "gemini": ("/{version}/models/sample-model:streamGenerateContent", answers.gemini, SSE),
    "interactions": ("/{version}/interactions", answers.interactions, SSE),
    "converse": ("/model/sample-model/converse-stream", answers.converse, AWS),
    "ollama": ("/api/chat", answers.ollama, LINES),
}
STORED = {"responses": answers.response_items, "interactions": answers.steps}


class Models:
    def __init__(self) -> None:
        self.url = ""
        self.answer: Answer = []
        self.seconds = 0.0
        """How long the first answer takes, spread evenly over its bytes."""
        self.requests: list[Json] = []
        self._provider = Provider()

    def routes(self) -> list[web.RouteDef]:
        return [web.post(path, partial(self._respond, api)) for api, (path, *_) in APIS.items()]

    async def _respond(self, api: str, request: web.Request) -> web.StreamResponse:
        body = await request.json()
        if fault := self._provider.fault(api, body):
            error = {"message": fault, "type": "invalid_request_error"}
            return web.json_response({"type": "error", "error": error}, status=400)
        answer, seconds = ([CLOSING], 0.0) if self.requests else (self.answer, self.seconds)
        self.requests.append(body)
        answer_id = f"answer_{len(self.requests)}"
        if api in STORED:
            self._provider.remember(body, answer_id, list(STORED[api](answer, answer_id)))
        if api == "interactions" and not body.get("stream"):
            return web.json_response(answers.interaction(answer, answer_id))

        _, events, (content_type, frame) = APIS[api]
        stream = b"".join(map(frame, events(answer, answer_id)))
        stream += b"data: [DONE]\n\n" if api == "chat" else b""
        response = web.StreamResponse(headers={"Content-Type": content_type})
        await response.prepare(request)
        for start in range(0, len(stream), PIECE_BYTES):
            await response.write(stream[start : start + PIECE_BYTES])
            await asyncio.sleep(seconds * PIECE_BYTES / len(stream))
        return response
