"""Dicts, a while loop, streaming, JSON results and threads."""

import json
from concurrent.futures import ThreadPoolExecutor


def run_loop(client, model, tools, schemas, prompt, max_steps=10):
    def answer(block):
        try:
            text, failed = json.dumps(tools[block["name"]](**block["input"])), False
        except Exception as error:
            text, failed = repr(error), True
        content = [{"type": "text", "text": text}]
        return dict(type="tool_result", tool_use_id=block["id"], content=content, is_error=failed)

    history = [{"role": "user", "content": [{"type": "text", "text": prompt}]}]
    while len(history) < 2 * max_steps:
        request = dict(model=model, max_tokens=500, system="Be brief.", tools=schemas)
        with client.messages.stream(messages=history, **request) as stream:
            reply = stream.get_final_message().model_dump(exclude_none=True)
        if reply["stop_reason"] != "tool_use":
            return "\n".join(block["text"] for block in reply["content"] if "text" in block)
        with ThreadPoolExecutor() as pool:
            answers = list(pool.map(answer, [each for each in reply["content"] if "input" in each]))
        history += [{"role": "assistant", "content": reply["content"]}]
        history += [{"role": "user", "content": answers}]
    raise RuntimeError("out of steps")


APPEND = 'messages.append({"role": "assistant", "content": reply.content})'
JOIN = '"".join(block.text for block in reply.content if block.type == "text")'
START = 'messages = [{"role": "user", "content": prompt}]'
MISTAKES = {
    "first block": ({JOIN: "reply.content[0].text"}, "wherever it is among the blocks"),
    "last block": ({JOIN: "reply.content[-1].text"}, "several blocks"),
    "one model": ({"model=model": 'model="claude-sonnet-5-5"'}, "the model that you were given"),
    "first call only": ({"for call in calls]": "for call in calls[:1]]"}, "Every tool call needs"),
    "forgets the reply": ({APPEND: "pass"}, "Append the whole reply before its results"),
    "raw result": ({"str(tools[call.name]": "(tools[call.name]"}, "must be a string"),
    "no flag": ({', "is_error": True': ""}, "unknown tool with an is_error result"),
    "narrow except": ({"except Exception": "except LookupError"}, "any exception from a tool"),
    "empty error": ({"{type(error).__name__}: ": ""}, "An error result must say something"),
    "no cause": ({'f"{type(error).__name__}: {error}"': '"error"'}, "gives the cause"),
    "by position": ({"**call.input": "*call.input.values()"}, "as keyword arguments"),
    "one step too many": ({"range(max_steps)": "range(max_steps + 1)"}, "exactly max_steps"),
    "no limit": ({"for _ in range(max_steps)": "while True"}, "call number"),
    "returns at the limit": ({"raise RuntimeError": "return str"}, "Raise RuntimeError"),
    "shared history": (
        {"=10)": "=10, messages=[])", START: START.replace(" = ", " += ")},
        "Each run is a new conversation",
    ),
    "loses a zero": ({"(**call.input))": "(**call.input) or 'Done.')"}, "even 0"),
}
