"""Zooming in on a subject that is small in a fixed camera's picture. It needs NumPy alone.

`change` finds where the picture changes, `zoom` measures from examples how large the subject is, and
`follower` moves a box of that size along with it.
"""
