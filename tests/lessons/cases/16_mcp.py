from challenges import edit

GOES_LIVE = False
SHOWS = ["\\[script\\] 17 x desk lamp", r"licence has run out.\n.*stockroom"]
MISTAKES = {
    "%%part mcp": [
        ("[:56]", "", "56"),
        ('RuntimeError(message["error"]["message"])', "RuntimeError", "message that says why"),
        ('    server.send(method="notifications/initialized")\n', "", "initialized"),
        ('message.get("id") == wanted and ', "", "earlier request"),
        (' and "method" not in message', "", "is a request"),
        ("while name in tools:", "while False:", "no two with one name"),
    ],
}
ASK, FIX = ("stockroom__stock_count", {"item": "desk lamp"}), edit("shop/stock.py", "4", "17")
PLAYS = [
    ([ASK, "Done."], "✓ The stockroom was asked. ✗"),
    ([FIX, "Done."], "✗ The stockroom was asked. ✓"),
    ([ASK, FIX, "Done."], "Challenge won"),
]
