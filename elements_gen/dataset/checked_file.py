"""Reading parts of a large file that another process may replace or overwrite at any moment.

The file is read whole once, for its SHA-256, and a quick hash of each block is kept from that same pass. Every block
that is read later is held against that hash, so no time stamp has to be trusted.
"""

import hashlib
import io
from array import array
from collections.abc import Sequence
from dataclasses import dataclass
from typing import BinaryIO

import xxhash

from ..common.errors import ElementsError

BLOCK_BYTES = 1 << 16


@dataclass(frozen=True)
class FileHashes:
    size: int
    sha256: str
    blocks: Sequence[int]

    @classmethod
    def of(cls, file: BinaryIO) -> "FileHashes":
        whole, blocks = hashlib.sha256(), array("Q")
        while block := file.read(BLOCK_BYTES):
            whole.update(block)
            blocks.append(xxhash.xxh3_64_intdigest(block))
        return cls(file.tell(), whole.hexdigest(), blocks)


class CheckedFile(io.RawIOBase):
    """A view of `file` that gives the bytes that `hashes` were made from, or raises `complaint`."""

    def __init__(self, file: BinaryIO, hashes: FileHashes, complaint: str) -> None:
        self._file, self._hashes, self._complaint = file, hashes, complaint
        self._position = 0
        self._latest_block = (-1, b"")

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        origin = {io.SEEK_SET: 0, io.SEEK_CUR: self._position, io.SEEK_END: self._hashes.size}[whence]
        self._position = origin + offset
        return self._position

    def read(self, size: int = -1) -> bytes:
        end = self._hashes.size if size < 0 else min(self._position + size, self._hashes.size)
        parts = []
        while self._position < end:
            number, offset = divmod(self._position, BLOCK_BYTES)
            parts.append(self._block(number)[offset : offset + end - self._position])
            self._position += len(parts[-1])
        return b"".join(parts)

    def _block(self, number: int) -> bytes:
        if self._latest_block[0] != number:
            self._file.seek(number * BLOCK_BYTES)
            block = self._file.read(BLOCK_BYTES)
            if xxhash.xxh3_64_intdigest(block) != self._hashes.blocks[number]:
                raise ElementsError(self._complaint)
            self._latest_block = (number, block)
        return self._latest_block[1]
