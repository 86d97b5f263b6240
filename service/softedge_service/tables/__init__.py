"""From files and records to features, and from clusters back to the user's own columns and words."""

# Every name that is imported here is for the other packages.
# ruff: noqa: F401
# mypy: implicit-reexport

from .built_in import BUILT_IN, BuiltIn
from .choices import ColumnOptions
from .description import ColumnDescription, Description, describe
from .encoding import ColumnRole, Encoded, Encoding, Missing
from .explaining.profiling import Explainer
from .explaining.reasons import outlier_reasons, usual_fits
from .explaining.records import OutlierReasons, Profile, Usual
from .features.assembly import truth_labels
from .features.fitting import default_scale, fit_encoding
from .features.pipeline import encode
from .files import load, normalize, read_file
from .readers.formats import MEDIA_TYPES, Format, format_of
from .readers.memory import least_memory, reading_memory
from .readers.options import ReadOptions
from .readers.packed import File, unpacked
from .readers.records import table_from_records
from .results import results_csv, source_csv
from .table import Source, Table, check_size
from .transforms import arc_km, chord_km
from .watching import OTHER, Watched, watched_columns, watched_values
from .wording import percent, shown, written
