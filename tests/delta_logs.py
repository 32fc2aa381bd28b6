"""Tables with the features that only Spark and Databricks write, put together action by action."""

import json
import struct
import uuid
import zlib

import pyarrow as pa
import pyarrow.parquet as pq

Z85 = "0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ.-:+=^!/*?&<>()[]{}@%$#"


def z85(data):
    data += b"\0" * (-len(data) % 4)
    words = struct.unpack(f">{len(data) // 4}I", data)
    return "".join(Z85[word // 85**power % 85] for word in words for power in range(4, -1, -1))


def bitmap(rows):
    """Delta's portable Roaring format, for a few rows below 65,536."""
    container = struct.pack(f"<IIHHI{len(rows)}H", 12346, 1, 0, len(rows) - 1, 16, *sorted(rows))
    return struct.pack("<IQI", 1681511377, 1, 0) + container


def field(name, kind, **metadata):
    return {"name": name, "type": kind, "nullable": True, "metadata": metadata}


def mapped(name, kind, number):
    return field(name, kind, **{"delta.columnMapping.id": number, "delta.columnMapping.physicalName": f"p{number}"})


def protocol(both=(), writers=()):
    action = {"minReaderVersion": 1, "minWriterVersion": 7, "writerFeatures": [*both, *writers]}
    return {"protocol": action | ({"minReaderVersion": 3, "readerFeatures": list(both)} if both else {})}


def metadata(fields, properties=(), partitions=()):
    return {
        "metaData": {
            "id": "made-by-hand",
            "format": {"provider": "parquet", "options": {}},
            "schemaString": json.dumps({"type": "struct", "fields": fields}),
            "partitionColumns": list(partitions),
            "configuration": dict(properties),
        }
    }


def domain(name, configuration):
    return {"domainMetadata": {"domain": name, "configuration": json.dumps(configuration), "removed": False}}


class Log:
    def __init__(self, folder):
        self.folder = folder
        self.log = folder / "_delta_log"
        self.log.mkdir(parents=True, exist_ok=True)

    def versions(self):
        return sorted(int(path.stem) for path in self.log.glob("*.json") if path.stem.isdigit())

    def commit(self, *actions):
        version = max(self.versions(), default=-1) + 1
        (self.log / f"{version:020}.json").write_text("".join(json.dumps(action) + "\n" for action in actions))

    def lines(self, version=None):
        version = self.versions()[-1] if version is None else version
        return [json.loads(line) for line in (self.log / f"{version:020}.json").read_text().splitlines()]

    def actions(self, kind, version=None):
        return [line[kind] for line in self.lines(version) if kind in line]

    def forget_commits_before(self, version):
        for old in range(version):
            (self.log / f"{old:020}.json").unlink(missing_ok=True)

    def checkpoint(self, version, kind):
        rows = pq.read_table(self.log / f"{version:020}.checkpoint.parquet")[kind].to_pylist()
        return [row for row in rows if row]

    def add(self, columns, row_group_size=None, **more):
        """Write a data file, and return its action."""
        rows, name = pa.table(columns), f"{uuid.uuid4()}.parquet"
        pq.write_table(rows, self.folder / name, row_group_size=row_group_size)
        file = {"path": name, "partitionValues": {}, "size": (self.folder / name).stat().st_size}
        stats = json.dumps({"numRecords": len(rows)})
        return {"add": file | {"modificationTime": 1, "dataChange": True, "stats": stats} | more}

    def deletion_vector(self, rows, storage="u"):
        data, name = bitmap(rows), uuid.uuid4()
        vector = {"storageType": storage, "sizeInBytes": len(data), "cardinality": len(rows)}
        if storage == "i":
            return vector | {"pathOrInlineDv": z85(data)}
        path = self.folder / "ab" / f"deletion_vector_{name}.bin"
        path.parent.mkdir(exist_ok=True)
        path.write_bytes(b"\1" + struct.pack(">I", len(data)) + data + struct.pack(">I", zlib.crc32(data)))
        return vector | {"offset": 1, "pathOrInlineDv": "ab" + z85(name.bytes) if storage == "u" else path.as_uri()}

    def delete_rows(self, add, rows, storage="u"):
        """Commit a DELETE, and return the file's new action."""
        removed = {key: value for key, value in add["add"].items() if key in ("path", "deletionVector")}
        after = {"add": add["add"] | {"deletionVector": self.deletion_vector(rows, storage)}}
        self.commit(after, {"remove": removed | {"deletionTimestamp": 4102444800000, "dataChange": True}})
        return after


def both_read(lake, table="t"):
    """The rows, which lakegate and delta-rs must agree on."""
    ours, theirs = (sorted(rows, key=repr) for rows in (lake.lines("read", table), lake.query(table)))
    assert ours == theirs
    return ours


def column(lake, name, table="t"):
    return sorted(row[name] for row in both_read(lake, table))
