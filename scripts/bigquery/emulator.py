"""Starts bqemulator on loopback: emulator.py REST_PORT GRPC_PORT.

Each function below adapts one thing that the pinned version lacks. scripts/integration/README.md lists them.
"""

import re
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from decimal import ROUND_HALF_EVEN, Context, Decimal
from functools import partial
from typing import Any

import duckdb
import grpc
import pyarrow
from bqemulator.api.routes import tabledata
from bqemulator.catalog.memory_repository import MemoryCatalogRepository
from bqemulator.catalog.models import TableMeta
from bqemulator.config import LogLevel, Settings
from bqemulator.domain.result import Ok
from bqemulator.grpc_api.write_servicer import BigQueryWriteHandler
from bqemulator.server import run_forever
from bqemulator.sql.translator import SQLTranslator
from bqemulator.storage import type_map
from bqemulator.storage.engine import DuckDBEngine
from bqemulator.storage.sql_identifiers import quoted_table_ref
from bqemulator.versioning.snapshots import SnapshotManager
from sqlglot import exp
from sqlglot.dialects.duckdb import DuckDB

DECIMAL = "DECIMAL(38, 18)"
engines: list[DuckDBEngine] = []


def divide(number: Decimal, divisor: int) -> Decimal:
    wide = Context(prec=80, rounding=ROUND_HALF_EVEN)
    return wide.quantize(wide.divide(number, divisor), Decimal("1e-18"))


def stay_offline() -> None:
    """It would download DuckDB's extension for GEOGRAPHY, which no table has."""

    def prepare(engine: DuckDBEngine) -> None:
        engine.execute("SET GLOBAL autoinstall_known_extensions = false; SET GLOBAL TimeZone = 'UTC'")
        number = duckdb.decimal_type(38, 18)
        engine.connection.create_function("divide_in_python", divide, [number, duckdb.sqltype("BIGINT")], number)
        engine.execute("CREATE MACRO exact_divide(number, divisor) AS divide_in_python(number, divisor::BIGINT)")
        engine.execute("CREATE MACRO member_of_json(object, name) AS object ->> ('/' || replace(replace(name, '~', '~0'), '/', '~1'))")
        engines.append(engine)

    DuckDBEngine._load_spatial = prepare


def store_bignumeric() -> None:
    """It asks DuckDB for 76 digits, which that refuses. Tallyline's numbers have 38."""
    type_map._BQ_TO_DUCKDB["BIGNUMERIC"] = DECIMAL
    DuckDB.Generator.TYPE_PARAM_SETTINGS[exp.DType.BIGDECIMAL] = ((38, 18), (38, 38))
    to_arrow = tabledata._bq_type_to_arrow
    tabledata._bq_type_to_arrow = lambda name: pyarrow.decimal128(38, 18) if name == "BIGNUMERIC" else to_arrow(name)


def rewrite(pattern: str, replacement: str) -> None:
    """Replaces a piece of GoogleSQL, as the emulator has respelt it, before it is translated."""
    translate = SQLTranslator.translate

    def translate_rewritten(translator: SQLTranslator, sql: str, **options: Any) -> Any:
        return translate(translator, re.sub(pattern, replacement, sql), **options)

    SQLTranslator.translate = translate_rewritten


def divide_exactly() -> None:
    """It divides decimals as floats, and ignores a rounding mode."""
    rewrite(r"ROUND\(SAFE_DIVIDE(\((?:[^()]|\((?:[^()]|\([^()]*\))*\))*\)), 18, 'ROUND_HALF_EVEN'\)", r"exact_divide\1")


def subscript_json() -> None:
    """It makes a path of a JSON subscript, and does not escape the quotes in that."""
    rewrite(r"JSON_VALUE\(PARSE_JSON\(([\w.]+)\)\[('(?:[^'\\]|\\.)*')\], '\$'\)", r"member_of_json(\1, \2)")


def truncate_dates() -> None:
    """It makes a timestamp of a date that it truncates."""
    rewrite(r"DATE_TRUNC\([\w.]+, MONTH\)", r"CAST(\g<0> AS DATE)")


def remember_translations() -> None:
    """It spends most of its time translating the same SQL again, for the same dataset or another."""
    qualifier = re.compile(r"`test-project\.(\w+)\.")
    stand_in = "dataset_of_a_remembered_translation"
    translate = SQLTranslator.translate
    known: dict[tuple[str, str], str] = {}

    def translate_once(translator: SQLTranslator, sql: str, **options: Any) -> Any:
        match = qualifier.search(sql)
        dataset = match[1] if match else stand_in
        sql = sql.replace(f"`test-project.{dataset}.", f"`test-project.{stand_in}.")
        key = (sql, repr(options))
        if key not in known:
            result = translate(translator, sql, **options)
            if not isinstance(result, Ok):
                return result
            known[key] = result.value
        return Ok(known[key].replace(stand_in, dataset))

    SQLTranslator.translate = translate_once


def add_columns() -> None:
    """It records a table's new columns, but does not make them."""
    update = MemoryCatalogRepository.update_table

    def update_and_alter(catalog: MemoryCatalogRepository, table: TableMeta) -> TableMeta:
        names = (table.project_id, table.dataset_id, table.table_id)
        before = catalog.get_table(*names)
        if before and table.table_type == "TABLE":
            for field in table.schema_.fields[len(before.schema_.fields) :]:
                column = f'"{field.name}" {type_map.bq_to_duckdb(field.type)}'
                engines[0].execute(f"ALTER TABLE {quoted_table_ref(*names)} ADD COLUMN IF NOT EXISTS {column}")
        return update(catalog, table)

    MemoryCatalogRepository.update_table = update_and_alter


def separate_threads() -> None:
    """Its threads share one DuckDB connection, on which an append can take a query's result."""
    local = threading.local()

    def connection(engine: DuckDBEngine) -> duckdb.DuckDBPyConnection:
        if threading.current_thread() is threading.main_thread():
            return engine._connection
        if not hasattr(local, "cursor"):
            local.cursor = engine._connection.cursor()
        return local.cursor

    DuckDBEngine.connection = property(connection)


def remember_streams() -> None:
    """It wants the stream's name in every append. The Go client sends it once a connection, as the API allows."""
    bind = BigQueryWriteHandler._ensure_stream_bound

    def bind_once(handler: BigQueryWriteHandler, name: str, bound: Any, context: Any) -> Any:
        return bind(handler, name, bound, context) if name or not bound else bound

    BigQueryWriteHandler._ensure_stream_bound = bind_once


def skip_time_travel() -> None:
    """It copies a whole table at each change, which a stream makes every second."""
    SnapshotManager.capture = lambda *_, **__: None


def serve_many_streams() -> None:
    """Each open append stream holds a thread, and the default pool has only four more than there are cores."""
    grpc.aio.server = partial(grpc.aio.server, migration_thread_pool=ThreadPoolExecutor(64))


def main() -> None:
    for adapt in (
        stay_offline,
        store_bignumeric,
        divide_exactly,
        subscript_json,
        truncate_dates,
        remember_translations,
        add_columns,
        separate_threads,
        remember_streams,
        serve_many_streams,
        skip_time_travel,
    ):
        adapt()
    rest_port, grpc_port = map(int, sys.argv[1:])
    run_forever(
        Settings(
            rest_host="127.0.0.1",
            rest_port=rest_port,
            grpc_host="127.0.0.1",
            grpc_port=grpc_port,
            default_project_id="test-project",
            enable_format_extensions=False,
            tracing_enabled=False,
            log_level=LogLevel.WARNING,
        )
    )


if __name__ == "__main__":
    main()
