"""The content of a file: unpacked, in UTF-8, and without leading NULs. Every offset refers to this."""

import codecs
import zipfile
from pathlib import PurePath
from typing import IO, Any

from xopen import xopen

from streamtemp.errors import InputError

TABLES = (b"PAR1", b"ARROW1", b"\xff\xff\xff\xff")
_ZIP = b"PK\x03\x04"
# A lone surrogate cannot pass for UTF-8, so the row that holds it is rejected.
codecs.register_error("streamtemp", lambda error: ("\udcff", getattr(error, "end", 0)))


class DamagedError(InputError):
    """A compressed file that is broken, or not yet complete."""


class MovedError(Exception):
    """A file is no longer what it was a moment ago."""


def _member(file: IO[bytes]) -> IO[bytes]:
    archive = zipfile.ZipFile(file)
    if "[Content_Types].xml" in archive.namelist():
        raise InputError("This is a workbook or a document. Save it as CSV.")
    paths = {entry: PurePath(entry.filename) for entry in archive.infolist() if not entry.is_dir()}
    logs = [
        entry for entry, path in paths.items() if not path.name.lower().startswith((".", "readme", "licen"))
    ]
    if len(logs) != 1:
        raise InputError(f"The archive holds {len(logs)} files. Unpack it, and name those that are logs.")
    return archive.open(logs[0])


class Decoder:
    """Turns successive pieces of a file or a pipe into content."""

    def __init__(self, encoding: str | None) -> None:
        self.nuls = 0
        self._begun = False
        self._codec = None
        if encoding and codecs.lookup(encoding).name not in ("utf-8", "utf-8-sig"):
            self._codec = codecs.getincrementaldecoder(encoding)("streamtemp")

    def __call__(self, data: bytes) -> bytes:
        if self._codec:
            try:
                data = self._codec.decode(data).encode(errors="surrogatepass")
            except UnicodeError as error:
                raise InputError(f"It is not in the given --encoding: {error}.") from None
        if not self._begun:  # A writer that does not append leaves NULs where its file was truncated.
            size, data = len(data), data.lstrip(b"\0")
            self.nuls, self._begun = self.nuls + size - len(data), bool(data)
        return data


class Content:
    """Reads an open file from its start, through a descriptor of its own."""

    def __init__(self, file: IO[bytes], encoding: str | None) -> None:
        self.file, self._encoding = file, encoding
        self._magic = magic = self._read_at(0, 8)
        self.is_table = magic.startswith(TABLES)
        self.is_packed = True
        if not magic.startswith(_ZIP):
            file.seek(0)
            self.is_packed = not isinstance(self._unpacked(), _Borrowed)
        self.rewind()

    def rewind(self) -> None:
        self.file.seek(0)
        self.decoder = Decoder(None if self.is_table else self._encoding)
        self._stream: Any = None
        self._last = b""

    def read(self, size: int) -> bytes:
        """About `size` bytes, and none only at the present end."""
        try:
            if self._stream is None:
                self._stream = self._unpacked() if self.is_packed else self.file
            while raw := self._read_on(size):
                self._last = (self._last + raw[-256:])[-256:]
                if data := self.decoder(raw):
                    return data
        except (InputError, MovedError):
            raise
        except Exception as error:  # Each decompressor has errors of its own.
            raise DamagedError(f"It is damaged or incomplete ({error}).") from None
        return b""

    def head(self, size: int) -> bytes:
        """The first bytes. It leaves the reading at no particular place."""
        self.rewind()
        head = b""
        while len(head) < size and (data := self.read(max(size, 4096))):
            head += data
        return head[:size]

    def _unpacked(self) -> Any:
        file: Any = _Borrowed(self.file)
        return _member(file) if self._magic.startswith(_ZIP) else xopen(file, "rb", threads=0)

    def _read_on(self, size: int) -> bytes:
        """Check that the bytes before these are still there, as a truncated file may have regrown."""
        raw: bytes = self._stream.read(size)
        start = self.file.tell() - len(raw) - len(self._last)
        if not self.is_packed and self._read_at(start, len(self._last)) != self._last:
            raise MovedError
        if not (self.is_packed or self._last or self._magic.startswith(raw[:8])):
            raise MovedError  # It was too short to tell whether it is an archive.
        return raw

    def _read_at(self, start: int, size: int) -> bytes:
        place = self.file.tell()
        self.file.seek(start)
        data = self.file.read(size)
        self.file.seek(place)
        return data


class _Borrowed:
    """A file that its unpacker cannot close, and must judge by its content since it has no name."""

    name = ""

    def __init__(self, file: IO[bytes]) -> None:
        self._file = file

    def __getattr__(self, name: str) -> Any:
        return getattr(self._file, name)

    def close(self) -> None:
        pass
