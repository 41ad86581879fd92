"""Rewrites a changed source file for a trial: with probes, with one small break, or with its functions emptied.

Everything here is pure. What differs between languages is one `Language` each, and `source.py` lists them.
"""
