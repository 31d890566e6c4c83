SHOWS = ["3 calls.*Stopped: stuck", "Stopped: budget"]
MISTAKES = {
    "%%part agent": [
        ("last[0:2] == last[2:4] == last[4:6]", "last == last[:1] * 6", "in pairs"),
        ("len(last) == 6 and all(last) and", "len(last) == 6 and", "plain talk"),
        ("last[0:2] == last[2:4] == last[4:6]", "last[2:4] == last[4:6]", "all three"),
        ("tokens_in(reply.usage)", "reply.usage.input_tokens", "cached ones too"),
        ("self.spent + guess_tokens([self.system, self.history])", "self.spent", "look ahead"),
    ],
    "class Quota": [
        ("def before_run", "def before_model", "in the whole run"),
        ("if call.name == self.name", "if True", "Count no other tool"),
        ("= name, allowed", '= "refund", 2', "that you were given"),
    ],
}
