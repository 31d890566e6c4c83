MISTAKES = {
    "%%part loop": [
        ("range(max_steps)", "range(999)", "after max_steps"),
        ("text_of(reply.content).strip()", "text_of(reply.content)", "white space"),
        ("history += [message,", "history = history + [message,", "in place"),
        ("INTERRUPTED, is_error=True)", "INTERRUPTED)", "is an error result"),
        ("results[index] =", "results =", "very list"),
        ('{"role": "user", "content": results}', "user(results)", "notebook's other cells"),
        ("range(max_steps)", "range(max_steps + 1)", "after max_steps"),
        ('"content": results}', '"content": results[:1]}', "would refuse"),
        ("history += [", "history = history + [", "caller's list"),
        ("history.append(message)", "pass", "whole answer"),
        ('not in ("tool_use", "end_turn")', '== "refusal"', "not whole"),
        (
            '"content": results}]\n'
            "        for index, call in enumerate(calls):\n"
            "            results[index] = run_tool(call, tools)",
            '"content": [run_tool(c, tools) for c in calls]}]',
            "keep the results so far",
        ),
    ],
}
