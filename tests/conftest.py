from agentscratch._plumbing.startup import skip_slow_imports

skip_slow_imports()
