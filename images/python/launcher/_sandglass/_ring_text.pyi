from collections.abc import Callable

def writer(
    shared: memoryview, is_open: list[bool], otherwise: Callable[[str], int], /
) -> Callable[[str], int]:
    """Makes a text stream's `write`, which uses the ring for as long as the list `is_open` is not empty."""
