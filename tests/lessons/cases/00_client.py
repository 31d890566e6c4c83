MISTAKES = {
    "%%part model": [
        ("for block in content if", 'for block in content["content"] if', "blocks itself"),
        ('if block["type"] == "text"', "", "by their type"),
        ("usage.input_tokens + cached", "usage.input_tokens", "three input counts"),
        ("(usage.cache_read_input_tokens or 0)", "usage.cache_read_input_tokens", "may be None"),
        ("block.to_dict()", "block", "must be dicts"),
        (', cache_control={"type": "ephemeral"}', "", "caching on"),
        ("base_url=base_url", "", "hand base_url"),
        ("if tools:", "if True:", "leave out an empty"),
    ],
}
