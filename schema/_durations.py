"""How durations and sizes are written. The macros `_duration` and `_size`, and `readable`, are made from these units."""

TIME_UNITS = ((1e9, "s"), (1e6, "ms"), (1e3, "µs"), (1, "ns"))
SIZE_UNITS = ((1e12, "TB"), (1e9, "GB"), (1e6, "MB"), (1e3, "kB"), (1, "B"))
ROUNDS_TO_ONE = 0.9995  # With three digits, this much of a unit is written as 1 of it.


def duration_macro() -> str:
    """`_duration(nanoseconds)`, for sentences that the stock shell must be able to make without Python."""
    return _macro("_duration", TIME_UNITS)


def size_macro() -> str:
    """`_size(bytes)`, for the same purpose."""
    return _macro("_size", SIZE_UNITS)


def _macro(macro_name: str, units: tuple[tuple[float, str], ...]) -> str:
    largest_size, largest_name = units[0]
    cases = [
        f"WHEN abs(_value) >= {1000 * largest_size * ROUNDS_TO_ONE} THEN {_in_unit(',.0f', largest_size, largest_name)}"
    ]
    for size, name in units[:-1]:
        cases.append(f"WHEN abs(_value) >= {size * ROUNDS_TO_ONE} THEN {_in_unit('.3g', size, name)}")
    return f"CREATE MACRO {macro_name}(_value) AS CASE {' '.join(cases)} ELSE {_in_unit('.3g', *units[-1])} END"


def _in_unit(digits: str, size: float, name: str) -> str:
    return f"format('{{:{digits}}} {name}', _value::DOUBLE / {size})"
