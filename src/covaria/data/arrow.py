"""Arrow tables, and what pandas says of their columns in the metadata of the schema."""

import json
import re
from typing import Any


def pandas_columns(schema: Any) -> dict[str, dict[str, Any]]:
    return {one.get("field_name"): one for one in _metadata(schema).get("columns", [])}


def pandas_index(schema: Any) -> list[str]:
    """List the columns that label the rows. A named index of times is data: it orders a series."""
    import pyarrow as pa

    listed = _metadata(schema).get("index_columns", [])
    return [
        name
        for at, name in enumerate(schema.names)
        if re.fullmatch(r"__index_level_\d+__", name)
        or (name in listed and not pa.types.is_temporal(schema.field(at).type))
    ]


def without_index(table: Any) -> Any:
    labels = pandas_index(table.schema)
    return table.select([at for at, name in enumerate(table.column_names) if name not in labels])


def plain_column(column: Any) -> Any:
    """Convert the types that Arrow cannot filter or spell, such as views of text and intervals."""
    import pyarrow as pa

    if column.type == pa.string_view():
        return column.cast(pa.large_string())
    if pa.types.is_dictionary(column.type) and _is_nested(column.type.value_type):
        column = column.combine_chunks()
        levels = list(map(str, column.dictionary.to_pylist()))
        labelled = pa.DictionaryArray.from_arrays(
            column.indices, levels, ordered=column.type.ordered
        )
        return pa.chunked_array([labelled])
    return column


def _is_nested(dtype: Any) -> bool:
    return bool(getattr(dtype, "storage_type", dtype).num_fields)


def _metadata(schema: Any) -> dict[str, Any]:
    return json.loads((schema.metadata or {}).get(b"pandas", b"{}"))
