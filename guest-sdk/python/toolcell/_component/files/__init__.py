"""The files that an instance has in its own memory: those that the build packed, and the temporary folder.

WASI knows only the folders that the operator grants. So Python's file functions are replaced by ones that
look in memory first, and pass every other path on to WASI.
"""
