"""A model that answers from a list, in the streaming form of whichever API is asked."""

import itertools
import json
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

INPUT_TOKENS, OUTPUT_TOKENS = 120, 30


def _messages(number, words, calls):
    usage = {"input_tokens": INPUT_TOKENS, "output_tokens": OUTPUT_TOKENS}
    head = {"id": f"msg_{number}", "type": "message", "role": "assistant", "model": "scripted", "content": []}
    yield {"type": "message_start", "message": head | {"usage": usage}}
    parts = [({"type": "text", "text": ""}, {"type": "text_delta", "text": words})] if words else []
    for call, name, arguments in calls:
        opening = {"type": "tool_use", "id": call, "name": name, "input": {}}
        parts.append((opening, {"type": "input_json_delta", "partial_json": json.dumps(arguments)}))
    for index, (opening, rest) in enumerate(parts):
        for step, fields in (("start", {"content_block": opening}), ("delta", {"delta": rest}), ("stop", {})):
            yield {"type": f"content_block_{step}", "index": index, **fields}
    yield {"type": "message_delta", "delta": {"stop_reason": "tool_use" if calls else "end_turn"}, "usage": usage}
    yield {"type": "message_stop"}


def _responses(number, words, calls):
    said = {"type": "message", "id": f"msg_{number}", "role": "assistant"}
    output = [said | {"content": [{"type": "output_text", "text": words}]}] if words else []
    for call, name, given in calls:
        kind, field = ("custom_tool_call", "input") if isinstance(given, str) else ("function_call", "arguments")
        value = given if isinstance(given, str) else json.dumps(given)
        output.append({"type": kind, "id": f"item_{call}", "call_id": call, "name": name, field: value})
    response = {"id": f"resp_{number}"}
    usage = {"input_tokens": INPUT_TOKENS, "output_tokens": OUTPUT_TOKENS, "total_tokens": INPUT_TOKENS + OUTPUT_TOKENS}
    yield {"type": "response.created", "response": response}
    yield from ({"type": "response.output_item.done", "output_index": n, "item": it} for n, it in enumerate(output))
    yield {"type": "response.completed", "response": response | {"usage": usage}}


def _chat(number, words, calls):
    head = {"id": f"chat_{number}", "object": "chat.completion.chunk", "created": 1, "model": "scripted"}
    asked = [
        {"index": index, "id": call, "type": "function", "function": {"name": name, "arguments": json.dumps(given)}}
        for index, (call, name, given) in enumerate(calls)
    ]
    delta = {"role": "assistant", "content": words} | ({"tool_calls": asked} if asked else {})
    usage = {"prompt_tokens": INPUT_TOKENS, "completion_tokens": OUTPUT_TOKENS}
    ending = {"index": 0, "delta": {}, "finish_reason": "tool_calls" if asked else "stop"}
    yield head | {"choices": [{"index": 0, "delta": delta, "finish_reason": None}]}
    yield head | {"choices": [ending], "usage": usage | {"total_tokens": sum(usage.values())}}


def _generated(_, words, calls):
    parts = [{"text": words}] * bool(words) + [{"functionCall": {"name": n, "args": given}} for _, n, given in calls]
    yield {
        "candidates": [{"finishReason": "STOP", "content": {"role": "model", "parts": parts}}],
        "usageMetadata": {"promptTokenCount": INPUT_TOKENS, "candidatesTokenCount": OUTPUT_TOKENS},
    }


_APIS = {"/messages": _messages, "/responses": _responses, "/completions": _chat, ":streamGenerateContent": _generated}


class ScriptedModel(ThreadingHTTPServer):
    """Each answer is its words, and its calls as (tool, arguments). `heard` keeps the requests."""

    def __init__(self, answers):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.answers, self.numbers, self.heard = iter(answers), itertools.count(1), []
        self.url = f"http://127.0.0.1:{self.server_port}"

    def answer(self, request):
        self.heard.append(request)
        is_the_agent = request.get("tools") or "input" in request  # Titles and summaries are asked for without tools.
        words, calls = next(self.answers, ("I have nothing to add.", [])) if is_the_agent else ("Shop", [])
        number = next(self.numbers)
        return number, words, [(f"call_{number}_{index}", *call) for index, call in enumerate(calls)]


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        api = next((api for end, api in _APIS.items() if self.path.partition("?")[0].endswith(end)), None)
        if api is None:
            self.send_error(404)
            return
        self.send_response(200)
        self.send_header("Content-Type", "text/event-stream")
        self.end_headers()
        for event in api(*self.server.answer(request)):
            name = f"event: {event['type']}\n" if "type" in event else ""
            self.wfile.write(f"{name}data: {json.dumps(event)}\n\n".encode())
        self.wfile.write(b"data: [DONE]\n\n" if api is _chat else b"")

    def log_message(self, *_):
        pass
