GOES_LIVE = False
HAS_EXERCISE = False
SHOWS = [
    "0 failed, 6 passed",
    r"on-request \| hooks: 0",
    "project: False\nAfter: True",
    r"ConnectionRefusedError(?s:.*)5000 is 395(?s:.*)asked about 5000",
]
