"""Runs the caller's code in an interpreter that started before the call, as `python main.py` would.

Every import costs start-up time in every Pod, so these modules use only what the interpreter has built in
or has loaded anyway. Annotations that would need more are quoted.
"""
