package io.lakegate.flink;

import io.lakegate.NativeSink;
import java.io.Serializable;
import java.util.HashMap;
import java.util.Map;
import org.apache.flink.table.types.logical.RowType;

/** All that an operator needs to open the table. */
final class Target implements Serializable {
    private static final long serialVersionUID = 1L;

    final boolean isStream;
    private final HashMap<String, String> options;
    private final RowType type;
    private final boolean isChangelog;

    Target(Map<String, String> options, RowType type, boolean isChangelog, boolean isStream) {
        this.options = new HashMap<>(options);
        this.type = type;
        this.isChangelog = isChangelog;
        this.isStream = isStream;
    }

    Batch newBatch() {
        return new Batch(type, isChangelog);
    }

    NativeSink open() {
        return new NativeSink(options, newBatch().description(), isChangelog, isStream);
    }
}
