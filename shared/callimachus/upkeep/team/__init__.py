"""A team's history: chosen threads, exchanged through a private git remote. docs/team.md describes it."""
