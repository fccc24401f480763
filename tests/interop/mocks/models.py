"""Model APIs that give one streamed answer: a few words, then `exec` and `get_weather`."""

from pathlib import Path

from aiohttp import web
from aiohttp.typedefs import Handler

SAMPLES = Path(__file__).parents[2] / "samples" / "streams"
PIECE_BYTES = 7


def routes() -> list[web.RouteDef]:
    return [
        web.post("/v1/messages", streaming("anthropic")),
        web.post("/v1/chat/completions", streaming("openai-chat")),
        web.post("/v1/responses", streaming("openai-responses")),
        web.post("/{version}/models/sample-model:streamGenerateContent", streaming("gemini")),
    ]


def streaming(api: str) -> Handler:
    async def answer(request: web.Request) -> web.StreamResponse:
        await request.read()
        response = web.StreamResponse(headers={"Content-Type": "text/event-stream"})
        await response.prepare(request)
        sample = (SAMPLES / api / "parallel.sse").read_bytes()
        for start in range(0, len(sample), PIECE_BYTES):
            await response.write(sample[start : start + PIECE_BYTES])
        return response

    return answer
