"""From code back to the conversation that wrote it: one line, a whole change, or Agent Trace records."""
