"""The Messages API format: blocks, streams, errors, tokens and prices."""
