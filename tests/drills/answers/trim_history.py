"""Group the messages into units, then drop units from the front of a deep copy."""

import copy


def trim_history(messages, budget, count):
    units = []
    for message in copy.deepcopy(messages):
        if any(isinstance(b, dict) and "tool_use_id" in b for b in message["content"]):
            units[-1].append(message)
        else:
            units.append([message])
    sizes = [sum(map(count, unit)) for unit in units]
    while sum(sizes) > budget:
        if len(units) <= 2:
            raise ValueError("too small")
        del units[1], sizes[1]
    return sum(units, [])


END = "return [task, *kept]"
MISTAKES = {
    "loses the task": ({END: "return kept"}, "Keep the first message"),
    "the task is free": ({"count(task), []": "0, []"}, "fit the budget"),
    "cuts anywhere": ({"not holds_result(rest[index])": "True"}, "without its call"),
    "looks at the last block": ({"b in content": "b in content[-1:]"}, "without its call"),
    "searches the text": (
        {"holds_result(rest[index])": "'tool_result' in str(rest[index])"},
        "as many of the latest",
    ),
    "off by one": ({"used > budget": "used >= budget"}, "as many of the latest"),
    "in place": ({END: "messages[1:] = kept; return messages"}, "unchanged"),
    "recounts": (
        {"used += count(rest[index])": "used = sum(map(count, [task, *rest[index:]]))"},
        "at most once",
    ),
    "never raises": ({"if not kept:": "if False:"}, "Raise ValueError"),
}
