"""A package of the project, which is first imported during a call."""
