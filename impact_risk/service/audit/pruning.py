import time
from datetime import datetime

from sqlalchemy import Connection, delete, select, tuple_

from impact_risk.service.database.tables import predictions
from impact_risk.service.request_ids import first_request_id

_ROWS_A_STEP = 2000


def prune(connection: Connection, before: datetime) -> int:
    """Delete older records, a few at a time so that a running service can go on writing."""
    key = predictions.primary_key.columns
    oldest = select(*key).where(predictions.c.request_id < first_request_id(before)).order_by(*key)
    step = delete(predictions).where(tuple_(*key).in_(oldest.limit(_ROWS_A_STEP)))
    deleted = 0
    while rows := connection.execute(step).rowcount:
        deleted += rows
        time.sleep(0.01)
    if connection.dialect.name == "sqlite":
        # The write-ahead log still holds the pages as they were.
        connection.exec_driver_sql("PRAGMA wal_checkpoint(TRUNCATE)").close()
    return deleted
