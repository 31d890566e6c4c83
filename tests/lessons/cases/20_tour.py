from challenges import edit, read, shell

GOES_LIVE = False
HAS_EXERCISE = False
SHOWS = [
    "0 failed, 6 passed",
    r"on-request \| hooks: 0",
    "project: False\nAfter: True",
    r"ConnectionRefusedError(?s:.*)5000 is 395(?s:.*)asked about 5000",
]
SERVE = shell("python3 serve.py", background=True)
VISIT = shell("until python3 visit.py 5000; do sleep 0.2; done", timeout=50)
MEND = [SERVE, VISIT, read("shop/postage.py"), edit("shop/postage.py", ">", ">=")]
PLAYS = [
    ([*MEND, VISIT, "Done."], "(5000 is 395.*){2}not yet"),
    ([*MEND, ("job", {"id": 1, "stop": True}), SERVE, VISIT, "Done."], "Challenge won"),
]
