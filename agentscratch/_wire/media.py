"""What can be learnt about a picture or a PDF from its bytes, without rendering it."""

import re
import struct
import zlib
from contextlib import suppress

PDF = "application/pdf"
_SIGNATURES = {
    "image/png": rb"\x89PNG\r\n\x1a\n",
    "image/jpeg": rb"\xff\xd8\xff",
    "image/gif": rb"GIF8[79]a",
    "image/webp": rb"RIFF....WEBP",
    PDF: rb"%PDF-\d",
}


def media_type_of(data: bytes) -> str | None:
    "The type of `data`, if it is a picture or a PDF that the API reads."
    return next((name for name, start in _SIGNATURES.items() if re.match(start, data, re.S)), None)


def _sides(data: bytes) -> tuple[int, ...]:
    match media_type_of(data), data[12:16]:
        case "image/png", b"IHDR":
            return struct.unpack_from(">II", data, 16)
        case "image/gif", _:
            return struct.unpack_from("<HH", data, 6)
        case "image/webp", b"VP8 ":
            return tuple(side & 0x3FFF for side in struct.unpack_from("<HH", data, 26))
        case "image/webp", b"VP8L":
            (bits,) = struct.unpack_from("<I", data, 21)
            return (bits & 0x3FFF) + 1, (bits >> 14 & 0x3FFF) + 1
        case "image/webp", b"VP8X":
            sides = struct.unpack_from("3s3s", data, 24)
            return tuple(int.from_bytes(side, "little") + 1 for side in sides)
        case "image/jpeg", _:
            at = 2
            while data[at] == 0xFF:  # from segment to segment, until the one that starts a frame
                if data[at + 1] in range(0xC0, 0xD0) and data[at + 1] not in (0xC4, 0xC8, 0xCC):
                    return struct.unpack_from(">HH", data, at + 5)
                at += 2 + int.from_bytes(data[at + 2 : at + 4])
    return (0,)


def longest_side(data: bytes) -> int:
    "The larger of a picture's width and height, or 0 if its header does not say."
    try:
        return max(_sides(data))
    except (struct.error, IndexError):
        return 0


_PAGE = re.compile(rb"/Type\s*/Page(?![A-Za-z0-9])")
_PACKED = re.compile(rb"/Type\s*/ObjStm\b.{0,400}?stream\r?\n", re.S)


# Each page is an object, which may be packed with others in a compressed stream. A page that was
# edited after the file was first saved is counted again, which errs on the safe side.
def count_pages(data: bytes) -> int:
    "About how many pages a PDF has, or 0 if they cannot be seen, as when it is encrypted."
    pages, room = len(_PAGE.findall(data)), 2**26
    for start in _PACKED.finditer(data):
        packed = data[start.end() : data.find(b"endstream", start.end())]
        with suppress(zlib.error):
            objects = zlib.decompressobj().decompress(packed, room)
            pages += len(_PAGE.findall(objects))
            if not (room := room - len(objects)):
                break
    return pages
