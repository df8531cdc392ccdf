"""What a cubin executes, apart from what only describes it, such as line tables and the limits it was compiled under."""

import struct

_HEADER = struct.Struct("<40xQ10xHHH")  # ELF64: offset, size and count of section headers, and the one with names.
_SECTION = struct.Struct("<I20xQQ")  # Offset of its name, and its own offset and size.
_EXECUTED = (b".text.", b".nv.constant")


def machine_code(cubin: bytes) -> dict[bytes, bytes]:
    """The instructions of each function and the constants that they read, by section name."""
    table, header_size, count, names_index = _HEADER.unpack_from(cubin)
    sections = [_SECTION.unpack_from(cubin, table + index * header_size) for index in range(count)]
    names_offset = sections[names_index][1]
    code = {}
    for name_offset, offset, size in sections:
        start = names_offset + name_offset
        name = cubin[start : cubin.index(0, start)]
        if name.startswith(_EXECUTED):
            code[name] = cubin[offset : offset + size]
    return code
