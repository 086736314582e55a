"""The file that a replay writes each event's surprise to."""

from pathlib import Path

import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet

from streamtemp.engine.reports import WindowReport
from streamtemp.errors import SettingsError
from streamtemp.store.table_files import TableFile

_ROWS = 1 << 17  # Small windows are written together, up to this many rows.


class SurprisesFile:
    """Takes the surprises of each window that a replay learns."""

    def __init__(self, path: Path, continues: bool) -> None:
        """`continues` says that the replay goes on from a saved state, and so will not score the earlier events."""
        self._path, self._file, self._rows = path, TableFile(path), 0
        self._waiting: list[pa.Table] = []
        if path.exists() and not _holds_surprises(path):
            raise SettingsError(f"{path} holds something other than surprises. Give them a file of its own.")
        if path.exists() and continues:
            raise SettingsError(
                f"{path} has surprises that a replay which continues a state would not write again. Name a new file."
            )

    def add(self, report: WindowReport) -> None:
        self._waiting.append(report.surprises)
        self._rows += report.events
        if self._rows >= self._file.rows + _ROWS:
            self._write()

    def finish(self) -> int:
        """Put the file in place, and return its number of rows."""
        if not self._rows:
            types = {"src": pa.string(), "dst": pa.string(), "time": pa.float64(), "surprise": pa.float32()}
            self._waiting.append(pa.schema(types).empty_table())
        if self._waiting:
            self._write()
        return self._file.finish()

    def close(self) -> None:
        self._file.close()

    def _write(self) -> None:
        self._file.write(pa.concat_tables(self._waiting).combine_chunks())
        self._waiting = []


def _holds_surprises(path: Path) -> bool:
    """Whether a file is empty or an earlier replay's, so that a slip cannot overwrite a log."""
    readers = {
        ".csv": pyarrow.csv.open_csv,
        ".parquet": pyarrow.parquet.ParquetFile,
        ".arrow": pa.ipc.open_file,
    }
    try:
        with readers[path.suffix.lower()](str(path)) as reader:
            return bool(reader.schema.names == ["src", "dst", "time", "surprise"])
    except pa.ArrowException:
        return not path.stat().st_size
