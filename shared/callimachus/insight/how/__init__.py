"""The commands that do a job in a project, learnt from those that worked there."""
