"""The columns of an output: the input's own, then the job's."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from fewsight.items.cells import cell_text


@dataclass(frozen=True)
class Columns:
    inputs: Sequence[str]
    #: Arrow types of the input's columns, where it has them. The others are written as text.
    input_types: Mapping[str, Any]
    fields: Mapping[str, Any]

    @cached_property
    def kept_as(self) -> dict[str, str]:
        """Each input column's name in the output, which differs where a field has taken it."""
        taken = {name.casefold() for name in self.fields}
        names: dict[str, str] = {}
        for column in self.inputs:
            name = column
            while name.casefold() in taken or (name != column and name in self.inputs):
                name = f"input_{name}"
            names[column] = name
        return names

    @property
    def names(self) -> list[str]:
        return [*self.kept_as.values(), *self.fields]

    def row(self, cells: Mapping[str, Any], answer: Mapping[str, Any]) -> dict[str, Any]:
        return {name: cells.get(column) for column, name in self.kept_as.items()} | dict(answer)

    def to_arrow(self, rows: Sequence[Mapping[str, Any]]) -> Any:
        import pyarrow as pa

        arrays = {}
        for column, name in self.kept_as.items():
            values = [row[name] for row in rows]
            if column not in self.input_types:
                values = [None if value is None else cell_text(value) for value in values]
            arrays[name] = pa.array(values, self.input_types.get(column, pa.string()))
        for name, kind in self.fields.items():
            is_list = isinstance(kind, list)
            single = pa.from_numpy_dtype(kind[0] if is_list else kind)
            arrays[name] = pa.array(
                [r[name] for r in rows], pa.list_(single) if is_list else single
            )
        return pa.table(arrays)
