"""Run the command line with `python -m agentscratch`."""

from agentscratch.cli.main import main

if __name__ == "__main__":
    main()
