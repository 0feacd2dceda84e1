"""AnnData's .h5ad files and .zarr stores. A column of `obs` joins the genes if it is named."""

import warnings
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from covaria.basics import InputError
from covaria.data.annotated import Annotated, check_layer, layer_of, open_backed
from covaria.data.inputs import as_source
from covaria.data.names import unique_names
from covaria.data.sources import Source
from covaria.files.formats.arrow import frame_of_pandas
from covaria.files.formats.opening import stamp_of, unchanged
from covaria.files.formats.typed import Typed, decoding
from covaria.files.limits import check_shape
from covaria.files.options import Log, repeats_renamed
from covaria.files.wanted import Wanted
from covaria.text import excerpt, some


@dataclass(frozen=True)
class H5ad:
    genes: Source
    obs: pl.DataFrame
    """It holds only the columns that an option names."""

    @property
    def names(self) -> list[str]:
        return [*map(str, self.genes.names), *self.obs.columns]

    def decode(self, positions: list[int]) -> pl.DataFrame:
        check_shape(self.genes.n_rows, len(positions))
        names, width = self.names, len(self.genes.names)
        genes = np.array([at for at in positions if at < width], np.int64)
        columns = {width + at: column for at, column in enumerate(self.obs)}
        for place, gene in self.genes.read(genes).split().items() if len(genes) else ():
            columns[genes[place]] = pl.Series(gene.values[0], nan_to_null=True)
        return pl.DataFrame([columns[at].alias(names[at]) for at in positions])

    def typed(self) -> Typed:
        return Typed(self.names, self.genes.n_rows, self.decode)


def open_h5ad(path: Path | None, layer: str | None, wanted: Wanted, log: Log) -> H5ad:
    try:
        from anndata.utils import make_index_unique
    except ImportError:
        raise InputError("it is HDF5 or Zarr; for AnnData, install the extra 'anndata'") from None
    if path is None:
        raise InputError("it is HDF5, which is read only from a file that is not packed")
    guard = partial(unchanged, path, stamp_of(path))
    with guard(), decoding("AnnData"):
        matrix, genes, obs = _parts(path, layer)
    source = open_backed(matrix, guard) or as_source(matrix)
    log.form.append("AnnData, " + ("X" if layer is None else f"layer {layer!r}"))
    if not genes.is_unique:
        is_repeat, genes = genes.duplicated(), make_index_unique(genes)
        log.cautions.append(repeats_renamed(list(genes[is_repeat])))
    obs = obs.set_axis(unique_names(map(str, obs.columns)), axis=1)
    named = [name for name in obs.columns if wanted.asks_for(name)]
    for name in set(named) & set(genes):
        raise InputError(f"{name!r} is both a gene and a column of obs; rename one")
    if others := [excerpt(name) for name in obs.columns if name not in named]:
        log.cautions.append(f"Left out the columns of obs that no option names: {some(others, 8)}.")
    return H5ad(Annotated(source, map(str, genes), None), frame_of_pandas(obs[named]))


def _parts(path: Path, layer: str | None) -> tuple[Any, Any, Any]:
    """Return the matrix, which stays in the file, the names of its columns, and `obs`."""
    import anndata
    import h5py
    import zarr

    file: Any = zarr.open_group(path, mode="r") if path.is_dir() else h5py.File(path)
    if "obs" not in file or "var" not in file:
        raise InputError("it is HDF5 or Zarr, not AnnData; save the table as .h5ad, CSV or Parquet")
    if "encoding-type" not in file.attrs:
        with warnings.catch_warnings(action="ignore"):  # AnnData warns of the older layout.
            data = anndata.read_zarr(path) if path.is_dir() else anndata.read_h5ad(path, "r")
        return *layer_of(data, layer), data.obs
    # read_h5ad would load every layer, even of a backed file.
    places = {"raw": "raw/X"} if "raw/X" in file else {}
    places |= {name: f"layers/{name}" for name in file.get("layers", ())}
    check_layer(layer, list(places), "X" in file)
    place = "X" if layer is None else places[layer]
    matrix = file[place]
    if isinstance(matrix, h5py.Group | zarr.Group):
        matrix = anndata.io.sparse_dataset(matrix)
    var = anndata.io.read_elem(file["raw/var" if place == "raw/X" else "var"])
    return matrix, var.index, anndata.io.read_elem(file["obs"])
