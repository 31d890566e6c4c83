MISTAKES = {
    "def my_loop": [
        ("range(max_steps)", "range(max_steps + 1)", "Give up when"),
        ('"content": results', '"content": results[:1]', "without `tool_result` blocks"),
        (', "is_error": True', "", "error result"),
    ],
}
