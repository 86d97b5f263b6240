"""A file's format, from its name or its media type."""

from typing import Literal

from softedge_engine.errors import InvalidInput

Format = Literal["csv", "workbook", "parquet", "arrow", "json", "jsonl", "npy", "zip"]

_EXTENSIONS: dict[Format, str] = {
    "csv": "csv tsv tab txt data dat psv",
    "workbook": "xlsx xlsm xlsb xls ods",
    "parquet": "parquet pq",
    "arrow": "arrow feather ipc",
    "json": "json",
    "jsonl": "jsonl ndjson",
    "npy": "npy",
    "zip": "zip npz",
}
EXTENSIONS = {extension: format for format, extensions in _EXTENSIONS.items() for extension in extensions.split()}
MEDIA_TYPES: dict[str, Format] = {
    "text/csv": "csv",
    "text/tab-separated-values": "csv",
    "text/plain": "csv",
    "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet": "workbook",
    "application/vnd.oasis.opendocument.spreadsheet": "workbook",
    "application/vnd.ms-excel": "workbook",
    "application/vnd.apache.parquet": "parquet",
    "application/x-parquet": "parquet",
    "application/vnd.apache.arrow.file": "arrow",
    "application/json": "json",
    "application/jsonl": "jsonl",
    "application/x-ndjson": "jsonl",
    "application/x-npy": "npy",
    "application/zip": "zip",
}
_COMPRESSIONS = ("gz", "bz2", "xz")
_ADVICE = {
    "arff sav zsav por dta sas7bdat xpt rds rda rdata numbers xml html": "Convert it to CSV or Parquet.",
    "db sqlite duckdb mdb accdb orc avro pkl pickle": "Export the table as Parquet or CSV.",
    "mat h5 hdf5 h5ad nc pt mtx": "Save the matrix with numpy.save as .npy, or a table as Parquet.",
    "tar tgz 7z rar zst lz4": "Unpack it, or pack the one file as .gz or .zip.",
}


def format_of(name: str, content_type: str | None = None) -> Format:
    """The format that a file's extension names, or else its media type. A compression's extension is passed over."""
    extensions = name.lower().split(".")[1:]
    if compressed := bool(extensions) and extensions[-1] in _COMPRESSIONS:
        extensions.pop()
    extension = extensions[-1] if extensions else ""
    media_type = (content_type or "").partition(";")[0].strip().lower()
    if found := EXTENSIONS.get(extension) or MEDIA_TYPES.get(media_type):
        return found
    for foreign, advice in _ADVICE.items():
        if extension in foreign.split():
            raise InvalidInput(f".{extension} files are not read. {advice}")
    if compressed:
        return "csv"
    message = "The format is unknown. End the name in .csv, .tsv, .xlsx, .parquet, .feather, .json, .jsonl, .npy "
    raise InvalidInput(message + "or .zip, or give a Content-Type such as text/csv.")
