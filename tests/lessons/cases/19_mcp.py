GOES_LIVE = False
MISTAKES = {
    "def result_for": [
        (' and "method" not in message', "", "A message with a method"),
        ('message.get("id") == wanted and ', "", "other requests"),
        ('message.get("id")', 'message["id"]', "KeyError"),
        ('if "error" in message', "if False", "must be raised"),
        ('raise EOFError("The server closed the connection.")', "return None", "may die"),
        ('message["error"]["message"]', '"It failed."', "server's message"),
        ("in lines:", "in list(lines):", "Stop at your answer"),
    ],
}
