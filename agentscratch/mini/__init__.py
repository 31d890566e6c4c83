"""The small coding agent that a learner builds: the folded answers of lessons 0 to 19.

There is one loop, in `loop`, and every feature wraps either a tool or the model. `coder` puts them
together. It needs only the standard library and the anthropic SDK.
"""
