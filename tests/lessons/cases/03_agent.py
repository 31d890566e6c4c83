MISTAKES = {
    "def frugal_agent": [
        ("spent + client.cost(Usage(input_tokens=size)) <=", "spent <=", "Look ahead"),
        ("0, guess_tokens([history, toolbox.schemas])", "0, 0", "Look ahead"),
        ("next_size(reply, results)", "reply.usage.total_input_tokens", "Look ahead"),
        ("spent += client", "spent += 3 * client", "too soon"),
    ],
    "class Quota": [
        ("def before_run", "def before_model", "in the whole run"),
        ("if call.name == self.name", "if True", "Count no other tool"),
        ("= name, allowed", '= "refund", 2', "that you were given"),
    ],
}
