"""Whatever a user passes, checked once and turned into a source or a variable."""

import sys
from collections.abc import Hashable, Iterable, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from covaria.basics import InputError
from covaria.data import columns
from covaria.data.annotated import Annotated, is_anndata, layer_of, open_backed
from covaria.data.arrow import plain_column, without_index
from covaria.data.in_memory import ArraySource, FrameSource
from covaria.data.sources import ColumnSource, OneVariable, Source, WithCategories
from covaria.data.sparse import SparseSource
from covaria.data.stored import DaskSource
from covaria.data.variables import MAX_ROWS, Variables
from covaria.forks import check_polars
from covaria.kernels.tensors import is_tensor, plain_tensor
from covaria.messages import Option


def as_source(
    table: Any,
    label: str = "X",
    categorical: Iterable[Hashable] | Hashable | None = None,
    layer: str | None = None,
) -> Source:
    """Open a table, or a single column, as a source. `label` names it in errors."""
    if layer is not None and not is_anndata(table):
        raise InputError(Option("layer", ...), f" applies to AnnData, which {label} is not")
    source = _open(table, label) if layer is None else _open_anndata(table, label, layer)
    _check_size(source.n_rows, len(source.names), label)
    return source if categorical is None else WithCategories(source, categorical)


def as_columns(data: Any, label: str) -> Source:
    """Do what `as_source` does, with a short cut for a plain array of one dimension."""
    if not (isinstance(data, np.ndarray) and data.ndim == 1) or data.dtype.names:
        return as_source(data, label)
    _check_size(len(data), 1, label)
    try:
        kind, values = columns.from_array(data)
    except columns.UnusableColumn as error:
        raise InputError(f"{label} {error}") from None
    return OneVariable(Variables(kind, values[None]), 0, data)


def joined(source: Source, label: str) -> Variables:
    """Read one column as a number or a category, or several columns as a vector."""
    if isinstance(source, OneVariable):
        return source.only
    try:
        return source.variable(np.arange(len(source.names)))
    except InputError as error:
        raise InputError(f"in {label}, {error}") from None


def as_variable(data: Any, label: str) -> Variables:
    return joined(as_columns(data, label), label)


def each_column(source: Source, label: str) -> dict[Hashable, Variables]:
    """Read every column on its own, by name. One that cannot be read is an error."""
    block = source.read(np.arange(len(source.names)))
    for place, reason in block.skipped.items():
        raise InputError(f"in {label}, column {source.names[place]!r} {reason}")
    return {source.names[place]: column for place, column in block.split().items()}


def check_same_rows(**inputs: tuple[Any, int]) -> None:
    """Given `label=(what the user passed, its rows)`, refuse inputs that do not pair up."""
    pandas, first, indexed = sys.modules.get("pandas"), None, None
    for label, (data, rows) in inputs.items():
        first = first or label
        if rows != inputs[first][1]:
            raise InputError(
                f"{first} has {inputs[first][1]:,} rows and {label} has {rows:,}; "
                "they must be of equal length, with one row per sample"
            )
        if pandas and isinstance(data, (pandas.Series, pandas.DataFrame)):
            indexed = indexed or label
            if not data.index.equals(inputs[indexed][0].index):
                raise InputError(
                    f"the pandas indexes of {indexed} and {label} differ; align them first, "
                    "or pass .to_numpy() to pair the rows by position"
                )


def is_sparse(data: Any) -> bool:
    sparse = sys.modules.get("scipy.sparse")
    return sparse is not None and bool(sparse.issparse(data))


def is_on_gpu(data: Any) -> bool:
    """Tell whether this is an array in a GPU's memory, such as CuPy's or PyTorch's."""
    if type(data) is np.ndarray or not hasattr(type(data), "__cuda_array_interface__"):
        return False
    # PyTorch's interface raises for a tensor that records gradients.
    return data.is_cuda if hasattr(data, "is_cuda") else hasattr(data, "__cuda_array_interface__")


def _check_size(n_rows: int, n_columns: int, label: str) -> None:
    if not n_rows or not n_columns:
        raise InputError(f"{label} is empty: it has no {'columns' if n_rows else 'rows'}")
    if n_rows > MAX_ROWS:
        raise InputError(f"{label} has {n_rows:,} rows; the limit is {MAX_ROWS:,}")


def _open(table: Any, label: str) -> Source:
    if isinstance(table, Source):
        return table
    if is_anndata(table):
        return _open_anndata(table, label, None)
    if is_sparse(table):
        _refuse_complex(table, label)
        return SparseSource(table.reshape(-1, 1) if table.ndim == 1 else table)
    if isinstance(table, Mapping):  # This follows the sparse formats, as one of them is a dict.
        return _open_mapping(table, label)
    if (dask := sys.modules.get("dask.array")) and isinstance(table, dask.Array):
        if np.isnan(table.shape).any():
            raise InputError(f"the shape of {label} is unknown; call its compute_chunk_sizes()")
        if not isinstance(table._meta, np.ndarray) and not is_sparse(table._meta):
            raise InputError(f"the chunks of {label} must be NumPy's or SciPy's; see map_blocks()")
        return DaskSource(_as_table(table, label))
    if is_on_gpu(table):
        from covaria.data.on_gpu import GpuSource
        from covaria.kernels.cuda.arrays import gpu

        return GpuSource(_as_table(gpu().adopt(table, label), label))
    if not isinstance(table, np.ndarray | list | tuple | range):
        source = _open_frame(table)
        if source is not None:
            return source
    array = _as_array(table, label)
    if array.dtype.names:
        return _open_mapping({name: array[name] for name in array.dtype.names}, label)
    return ArraySource(_as_table(array, label))


def _open_anndata(data: Any, label: str, layer: str | None) -> Source:
    matrix, names = layer_of(data, layer)
    if not names.is_unique:
        owner = "its raw.to_adata(), and pass that" if layer == "raw" else "it"
        raise InputError(
            f"{label} has several genes called {names[names.duplicated()][0]!r}, which a result "
            f"could not tell apart; call var_names_make_unique() on {owner}"
        )
    obs = data.obs.to_memory() if hasattr(data.obs, "to_memory") else data.obs  # It may be lazy.
    obs = _open_frame(obs) if len(obs.columns) else None
    return Annotated(open_backed(matrix) or _open(matrix, label), names, obs)


def _as_table(array: Any, label: str) -> Any:
    """Give an array of any library a column for each variable."""
    _refuse_complex(array, label)
    if array.ndim not in (1, 2):
        raise InputError(f"{label} has {array.ndim} dimensions; give it one row per sample")
    return array[:, None] if array.ndim == 1 else array


def _refuse_complex(array: Any, label: str) -> None:
    if array.dtype.kind == "c":
        raise InputError(
            f"{label} holds complex numbers; pass their real and imaginary parts as two columns"
        )


def _as_array(table: Any, label: str) -> NDArray[Any]:
    if is_tensor(table):
        table = plain_tensor(table)
    try:
        array = table if isinstance(table, np.ma.MaskedArray) else np.asarray(table)
    except ValueError:
        raise InputError(f"the rows of {label} are not all of the same length") from None
    if array.ndim == 0:
        hint = (
            "; to use a file, pass read_table(path) or scan(path)" if isinstance(table, str) else ""
        )
        raise TypeError(
            f"{label} must be a list, array, series or frame, not {type(table).__name__}{hint}"
        )
    if isinstance(table, list | tuple) and array.dtype.kind in "US":
        return np.array(table, object)  # NumPy would turn the numbers among the text into text
    return array


def _open_mapping(table: Mapping[Hashable, Any], label: str) -> Source:
    sources = {name: _open(cells, f"column {name!r}") for name, cells in table.items()}
    if not sources or any(len(source.names) != 1 for source in sources.values()):
        raise InputError(f"{label} must map each of its names to one column")
    check_same_rows(**{f"column {name!r}": (table[name], sources[name].n_rows) for name in table})
    return ColumnSource(sources)


def _open_frame(table: Any) -> Source | None:
    import narwhals as nw
    from narwhals import dependencies

    names = None
    if dependencies.is_pandas_like_index(table):
        table = table.to_series()
    elif type(table).__module__.startswith("pandas") and not hasattr(table, "index"):
        # It is an extension array, such as a Categorical.
        table = sys.modules["pandas"].Series(table)
    elif type(table).__module__.startswith("pyarrow"):
        arrow = sys.modules["pyarrow"]
        if isinstance(table, arrow.Array):
            table = arrow.chunked_array([table])
        elif isinstance(table, arrow.RecordBatch):
            table = arrow.Table.from_batches([table])
        if isinstance(table, arrow.ChunkedArray):
            table = plain_column(table)
    elif type(table).__module__.startswith("polars"):
        check_polars()
    # Narwhals refuses repeated names.
    if dependencies.is_pandas_like_dataframe(table):
        names = list(table.columns)
        table = table.set_axis([str(place) for place in range(len(names))], axis=1)
    elif dependencies.is_pyarrow_table(table):
        table = without_index(table)
        names, cells = table.column_names, map(plain_column, table.columns)
        table = sys.modules["pyarrow"].table(
            {str(place): column for place, column in enumerate(cells)}
        )

    frame = nw.from_native(table, allow_series=True, pass_through=True)
    if isinstance(frame, nw.Series):
        return FrameSource(frame.alias("0").to_frame(), [frame.name or 0])
    if isinstance(frame, nw.LazyFrame):
        frame = frame.collect()
    if isinstance(frame, nw.DataFrame):
        return FrameSource(frame, frame.columns if names is None else names)
    return None
