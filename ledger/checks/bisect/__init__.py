"""Finds the change that made a check fail, by trials on the files of recorded moments.

Its law: a change is named only if the failure was seen to come with it, and to stay away without it, every time.
"""
