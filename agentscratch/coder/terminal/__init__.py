"""The screen, the keyboard and the slash commands of `agentscratch code`."""
