MISTAKES = {
    "def chat": [
        ("history + [question]", "[question]", "Send the earlier messages"),
        ("[question, reply.message]", "[question]", "Record both sides"),
    ],
}
