"""The steps of a build, which run in the author's own Python."""
