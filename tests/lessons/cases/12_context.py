from challenges import read

GOES_LIVE = False
SHOWS = [
    "\\[script\\] Night 26 failed",
    "Night 3 failed. Night 11 failed. Night 26 failed",
    r"Yours: prompt is too long.*\n.*Read",
]
MISTAKES = {
    "%%part context": [
        ("+ as_step(summary) +", "+ [as_step(summary)] +", "flat list"),
        ("len(messages) > 3", "len(messages) > 1", "three messages"),
        ("summary.strip()", "summary", "empty summary"),
        ("[messages, options]", "messages", "count the options"),
        ("    history = without_thinking(history)\n", "", "drop the thinking"),
        ("-1 if is_prompt(history[-1]) else -2", "-2", "ends with a prompt"),
        ('reply.stop_reason != "end_turn" or ', "", "cut or empty"),
        ("messages[:] =", "messages =", "in place"),
        ("[message for message in old if is_prompt(message)]", "old[:1]", "word for word"),
    ],
}
LOGS = [read("mon.log"), read("tue.log"), read("wed.log")]
PLAYS = [
    ([*LOGS, "Read some logs.", "Monday: the disk."], "✗ The summary says which log. ✗"),
    ([*LOGS, "Monday failed: disk full. Tuesday was fine.", "Monday."], "Challenge won"),
    (
        [*LOGS, "Read some logs."],
        r"^(?!.*disk full).*Read some logs\..*BUILD OK.* \n$",
    ),
]
