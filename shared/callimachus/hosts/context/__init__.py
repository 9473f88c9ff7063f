"""What an agent is told without asking: the briefing, recall at a prompt, and new facts."""
