"""Builds the caller's program with its language's own tools, and then becomes that program."""
