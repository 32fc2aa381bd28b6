package io.lakegate.flink;

import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.stream.Collectors;
import org.apache.flink.streaming.api.datastream.DataStream;
import org.apache.flink.streaming.api.datastream.DataStreamSink;
import org.apache.flink.table.api.ValidationException;
import org.apache.flink.table.connector.ChangelogMode;
import org.apache.flink.table.connector.ProviderContext;
import org.apache.flink.table.connector.sink.DataStreamSinkProvider;
import org.apache.flink.table.connector.sink.DynamicTableSink;
import org.apache.flink.table.connector.sink.abilities.SupportsOverwrite;
import org.apache.flink.table.connector.sink.abilities.SupportsPartitioning;
import org.apache.flink.table.data.RowData;
import org.apache.flink.table.types.logical.RowType;

/** A table of the connector, as the planner sees it. */
final class TableSink implements DynamicTableSink, SupportsOverwrite, SupportsPartitioning {
    private final Map<String, String> options;
    private final RowType type;
    private final List<String> key;
    private final List<String> partitionColumns;
    private final Optional<Integer> parallelism;
    private Map<String, String> partition = Map.of();
    private boolean overwrites;

    TableSink(
            Map<String, String> options,
            RowType type,
            List<String> key,
            List<String> partitionColumns,
            Optional<Integer> parallelism) {
        this.options = options;
        this.type = type;
        this.key = key;
        this.partitionColumns = partitionColumns;
        this.parallelism = parallelism;
    }

    @Override
    public ChangelogMode getChangelogMode(ChangelogMode requested) {
        return key.isEmpty() ? ChangelogMode.insertOnly() : ChangelogMode.upsert();
    }

    @Override
    public SinkRuntimeProvider getSinkRuntimeProvider(Context context) {
        Target target = new Target(allOptions(), type, !key.isEmpty(), !context.isBounded());
        return new DataStreamSinkProvider() {
            @Override
            public DataStreamSink<?> consumeDataStream(ProviderContext provider, DataStream<RowData> rows) {
                return LakegateSink.attach(rows, target, parallelism, provider::generateUid);
            }

            @Override
            public Optional<Integer> getParallelism() {
                return parallelism;
            }
        };
    }

    private Map<String, String> allOptions() {
        Map<String, String> all = new HashMap<>(options);
        if (!key.isEmpty()) {
            all.put("key", names(key));
        }
        if (!partitionColumns.isEmpty()) {
            all.put("partitionBy", names(partitionColumns));
        }
        if (overwrites) {
            // Flink would replace only the partitions that get rows.
            if (!partition.keySet().containsAll(partitionColumns)) {
                throw new ValidationException("INSERT OVERWRITE needs PARTITION with a value for " + partitionColumns);
            }
            all.put("mode", "overwrite");
            partition.forEach((column, value) -> all.put("partition." + column, value));
        }
        return all;
    }

    private static String names(List<String> columns) {
        return columns.stream().map(name -> "`" + name.replace("`", "``") + "`").collect(Collectors.joining(","));
    }

    @Override
    public void applyOverwrite(boolean overwrite) {
        overwrites = overwrite;
    }

    @Override
    public void applyStaticPartition(Map<String, String> values) {
        partition = values;
    }

    @Override
    public DynamicTableSink copy() {
        TableSink copy = new TableSink(options, type, key, partitionColumns, parallelism);
        copy.partition = partition;
        copy.overwrites = overwrites;
        return copy;
    }

    @Override
    public String asSummaryString() {
        return "lakegate";
    }
}
