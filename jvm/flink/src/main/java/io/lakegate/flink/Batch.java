package io.lakegate.flink;

import io.lakegate.NativeSink;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import org.apache.flink.table.data.RowData;
import org.apache.flink.table.types.logical.BooleanType;
import org.apache.flink.table.types.logical.RowType;
import org.apache.flink.types.RowKind;

/** The rows that have yet to be pushed. */
final class Batch {
    private static final int FULL_BYTES = 1 << 20;

    private final Column row;
    /** Null unless the rows are a changelog. */
    private final Column deletes;
    private final List<Column> columns;
    private final Bytes[] buffers;

    Batch(RowType type, boolean isChangelog) {
        row = Columns.of(type);
        deletes = isChangelog ? Columns.of(new BooleanType()) : null;
        columns = new ArrayList<>(Arrays.asList(row.children));
        if (isChangelog) {
            columns.add(deletes);
        }
        buffers = columns.stream().flatMap(column -> column.buffers().stream()).toArray(Bytes[]::new);
    }

    String[] description() {
        return columns.stream().flatMap(column -> column.description().stream()).toArray(String[]::new);
    }

    /** Returns whether the batch is full. */
    boolean add(RowData data) {
        RowKind kind = data.getRowKind();
        if (deletes != null) {
            deletes.add(kind == RowKind.DELETE || kind == RowKind.UPDATE_BEFORE);
        } else if (kind != RowKind.INSERT) {
            throw new IllegalArgumentException("a sink with no key takes only inserts, and got " + kind);
        }
        row.add(data);
        long bytes = 0;
        for (Bytes buffer : buffers) {
            bytes += buffer.length;
        }
        return bytes >= FULL_BYTES;
    }

    void moveTo(NativeSink sink) {
        if (row.count == 0) {
            return;
        }
        byte[][] arrays = Arrays.stream(buffers).map(buffer -> buffer.array).toArray(byte[][]::new);
        sink.push(row.count, arrays, Arrays.stream(buffers).mapToInt(buffer -> buffer.length).toArray());
        row.clear();
        if (deletes != null) {
            deletes.clear();
        }
    }
}
