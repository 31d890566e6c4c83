from agentscratch._runtime.startup import skip_slow_imports

skip_slow_imports()
