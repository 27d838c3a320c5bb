"""A program with a fault, for debug.hill to find."""


def median(values: list[float]) -> float:
    return sorted(values)[len(values) // 2]
