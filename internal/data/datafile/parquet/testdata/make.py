"""Writes one made-up table in the forms that the tests read. It needs pandas and pyarrow."""
import datetime
import decimal
import pathlib

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

ROWS = 12
HERE = pathlib.Path(__file__).parent


def make_table() -> pd.DataFrame:
    row = np.arange(ROWS)
    return pd.DataFrame({
        "double": np.where(row == 3, np.nan, row / 7),
        "single": (row / 3).astype("float32"),
        "count": pd.array([None if i == 5 else -3 * i for i in row], dtype="Int16"),
        "large": (4_000_000_000 + row * row % 7).astype("uint32"),
        "flag": row % 3 == 0,
        "price": [decimal.Decimal(int(i * i) - 50).scaleb(-2) for i in row],
        "colour": pd.Categorical([["red", "vert foncé", None][i % 3] for i in row]),
        "day": [datetime.date(1960 + 7 * i, 1 + i, 28) for i in range(ROWS)],
        "moment": pd.Timestamp("2024-02-28 22:30:15") + pd.to_timedelta(row * 5, unit="h"),
        "kind": [["u", "v"][i % 2] for i in row],
        "region": ["a/b" if i < 11 else "west" for i in row],
    }, index=row * row)


def write_as_spark(table: pd.DataFrame) -> None:
    """The parts are named by their first rows, so that part 10 must come after part 9."""
    for i in range(ROWS):
        if i not in (0, 9, 10, 11):
            continue
        part = table.iloc[i:9 if i == 0 else i + 1]
        folder = HERE / "spark" / ("region=" + part["region"].iloc[0].replace("/", "%2F"))
        folder.mkdir(parents=True, exist_ok=True)
        schema = pa.Schema.from_pandas(table.drop(columns="region"), preserve_index=False)
        columns = pa.Table.from_pandas(part.drop(columns="region"), schema=schema, preserve_index=False)
        pq.write_table(columns.replace_schema_metadata(), folder / f"part-{i}.snappy.parquet",
                       flavor="spark", store_schema=False, write_statistics=False)
    (HERE / "spark" / "_SUCCESS").touch()


def main() -> None:
    table = make_table()
    table.to_csv(HERE / "table.csv", index=False)
    table.to_parquet(HERE / "pandas.parquet")
    with_list = table.assign(tags=[["x"] * (i % 3) for i in range(ROWS)])
    with_list = with_list[["tags", *table.columns]].set_index("double")
    with_list.to_parquet(HERE / "nested.parquet", compression="zstd", row_group_size=7, data_page_version="2.0")
    write_as_spark(table)


if __name__ == "__main__":
    main()
