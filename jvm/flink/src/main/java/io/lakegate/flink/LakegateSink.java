package io.lakegate.flink;

import io.lakegate.NativeSink;
import java.util.HashMap;
import java.util.Map;
import java.util.Optional;
import java.util.function.Function;
import org.apache.flink.api.common.RuntimeExecutionMode;
import org.apache.flink.api.common.typeinfo.Types;
import org.apache.flink.api.dag.Transformation;
import org.apache.flink.configuration.CheckpointingOptions;
import org.apache.flink.configuration.ConfigOption;
import org.apache.flink.configuration.ExecutionOptions;
import org.apache.flink.streaming.api.datastream.DataStream;
import org.apache.flink.streaming.api.datastream.DataStreamSink;
import org.apache.flink.streaming.api.environment.StreamExecutionEnvironment;
import org.apache.flink.streaming.api.functions.sink.v2.DiscardingSink;
import org.apache.flink.streaming.api.operators.ChainingStrategy;
import org.apache.flink.streaming.api.transformations.PhysicalTransformation;
import org.apache.flink.table.data.GenericRowData;
import org.apache.flink.table.data.RowData;
import org.apache.flink.table.runtime.typeutils.InternalTypeInfo;
import org.apache.flink.table.types.logical.RowType;
import org.apache.flink.table.types.logical.VarBinaryType;

/**
 * Writes a DataStream to a Delta table under the table's policy, exactly once. The options are those of the SQL
 * connector. A {@code uid} names the sink's state in savepoints, and must be unique in its job.
 */
public final class LakegateSink {
    private static final RowType RECORD = RowType.of(new VarBinaryType(VarBinaryType.MAX_LENGTH));

    private LakegateSink() {}

    /** With the option {@code key}, the rows may be a changelog, in which each key stays in one subtask. */
    public static DataStreamSink<?> writeRows(
            DataStream<RowData> rows, RowType type, Map<String, String> options, String uid) {
        StreamExecutionEnvironment job = rows.getExecutionEnvironment();
        boolean isStream = job.getConfiguration().get(ExecutionOptions.RUNTIME_MODE) != RuntimeExecutionMode.BATCH;
        boolean isChangelog = options.containsKey("key") && !options.containsKey("format");
        Target target = new Target(options, type, isChangelog, isStream);
        return attach(rows, target, Optional.empty(), operator -> Optional.of(uid + "-" + operator));
    }

    /** Each element is a record in the option {@code format}, which is JSON by default. */
    public static DataStreamSink<?> writeRecords(DataStream<byte[]> records, Map<String, String> options, String uid) {
        Map<String, String> all = new HashMap<>(options);
        all.putIfAbsent("format", "json");
        DataStream<RowData> rows = records
                .<RowData>map(record -> GenericRowData.of((Object) record), InternalTypeInfo.of(RECORD))
                .uid(uid + "-records");
        rows.getTransformation().setParallelism(records.getParallelism(), false);
        return writeRows(rows, RECORD, all, uid);
    }

    static DataStreamSink<?> attach(
            DataStream<RowData> rows,
            Target target,
            Optional<Integer> parallelism,
            Function<String, Optional<String>> uids) {
        StreamExecutionEnvironment job = rows.getExecutionEnvironment();
        ConfigOption<Boolean> lastCheckpoint = CheckpointingOptions.ENABLE_CHECKPOINTS_AFTER_TASKS_FINISH;
        if (target.isStream && !job.getConfiguration().get(lastCheckpoint)) {
            throw new IllegalArgumentException("the last records are committed only with " + lastCheckpoint.key());
        }
        try (NativeSink sink = target.open()) {
            sink.check();
        }
        DataStream<String> parts = rows.transform("lakegate writer", Types.STRING, new Writer(target));
        parts.getTransformation().setParallelism(parallelism.orElse(rows.getParallelism()), parallelism.isPresent());
        DataStream<Void> nothing =
                parts.global().transform("lakegate committer", Types.VOID, new Committer(target)).forceNonParallel();
        DataStreamSink<Void> end = nothing.sinkTo(new DiscardingSink<>()).name("end").setParallelism(1);
        ((PhysicalTransformation<?>) parts.getTransformation()).setChainingStrategy(ChainingStrategy.ALWAYS);
        Map<String, Transformation<?>> operators = Map.of(
                "writer", parts.getTransformation(),
                "committer", nothing.getTransformation(),
                "end", end.getTransformation());
        operators.forEach((name, operator) -> uids.apply(name).ifPresent(operator::setUid));
        return end;
    }
}
