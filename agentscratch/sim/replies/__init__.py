"""What the simulator answers: scripts, and the few prompts that it understands."""
