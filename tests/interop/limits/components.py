"""Builds components of any size, in the binary format."""

CORE_MODULE, CORE_INSTANCES, ALIASES, TYPES, LIFTS, EXPORTS = 1, 2, 6, 7, 8, 11


def number(value):
    return bytes([value]) if value < 0x80 else bytes([value & 0x7F | 0x80]) + number(value >> 7)


def sized(content):
    return number(len(content)) + content


def section(kind, items):
    return bytes([kind]) + sized(number(len(items)) + b"".join(items))


def typed(functions=1, instances=1, memories=0, tables=(), cases=("a",)):
    """Exports f0, f1 and so on, which take an enum of these `cases` as `it` and do nothing.

    Each core instance has the `memories`, and a table of each size in `tables`.
    """
    module = [
        b"\0asm\1\0\0\0",
        section(1, [b"\x60\1\x7f\0"]),  # (type (func (param i32)))
        section(3, [b"\0"]),  # (func (type 0))
        section(4, [b"\x70\0" + number(it) for it in tables]),  # (table SIZE funcref)
        section(5, [b"\0\0"] * memories),  # (memory 0)
        section(7, [b"\1f\0\0"]),  # (export "f" (func 0))
        section(10, [b"\2\0\x0b"]),  # its empty body
    ]
    component = [
        b"\0asm\x0d\0\1\0",
        bytes([CORE_MODULE]) + sized(b"".join(module)),
        section(CORE_INSTANCES, [b"\0\0\0"] * instances),
        section(ALIASES, [b"\0\0\1\0\1f"]),
        section(TYPES, [b"\x6d" + number(len(cases)) + b"".join(sized(it.encode()) for it in cases)]),
        section(EXPORTS, [b"\0" + sized(b"choice") + b"\3\0\0"]),
        section(TYPES, [b"\x40\1" + sized(b"it") + b"\1\1\0"]),  # (func (param "it" 1))
        section(LIFTS, [b"\0\0\0\0\2"]),
        section(EXPORTS, [b"\0" + sized(b"f%d" % it) + b"\1\0\0" for it in range(functions)]),
    ]
    return b"".join(component)
