GOES_LIVE = False
HAS_EXERCISE = False
SHOWS = ["0 failed, 6 passed", r"on-request \| hooks: 0", "project: False\nAfter: True"]
