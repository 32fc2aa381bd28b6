package io.lakegate.flink;

import io.lakegate.NativeSink;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.NavigableMap;
import java.util.Optional;
import java.util.TreeMap;
import java.util.UUID;
import java.util.stream.Collectors;
import org.apache.flink.api.common.state.ListState;
import org.apache.flink.api.common.state.ListStateDescriptor;
import org.apache.flink.api.common.typeinfo.Types;
import org.apache.flink.api.java.tuple.Tuple2;
import org.apache.flink.configuration.CheckpointingOptions;
import org.apache.flink.metrics.Counter;
import org.apache.flink.runtime.execution.Environment;
import org.apache.flink.runtime.jobgraph.JobType;
import org.apache.flink.runtime.state.StateInitializationContext;
import org.apache.flink.runtime.state.StateSnapshotContext;
import org.apache.flink.streaming.api.operators.AbstractStreamOperator;
import org.apache.flink.streaming.api.operators.BoundedOneInput;
import org.apache.flink.streaming.api.operators.OneInputStreamOperator;
import org.apache.flink.streaming.runtime.streamrecord.StreamRecord;

/**
 * Commits all writers' parts once their checkpoint is complete.
 *
 * <p>The table remembers a name and a number, which are both in this operator's state. Flink's ids would not do:
 * a job's id changes with a savepoint, and a checkpoint's starts again with a job that has no state.
 */
final class Committer extends AbstractStreamOperator<Void>
        implements OneInputStreamOperator<String, Void>, BoundedOneInput {
    private static final long serialVersionUID = 1L;

    private final Target target;
    /** Names a sink with no checkpoints, whose one commit a restart must not repeat. */
    private final String submission = UUID.randomUUID().toString();

    private transient NativeSink sink;
    private transient String name;
    /** That of the last checkpoint which had parts. */
    private transient long number;
    private transient List<Tuple2<Long, String>> parts;
    /** The number that each checkpoint in progress has stored. */
    private transient NavigableMap<Long, Long> checkpoints;
    private transient boolean hasEnded;
    private transient ListState<Tuple2<Long, String>> storedName;
    private transient ListState<Tuple2<Long, String>> storedParts;
    private transient Counter written;
    private transient Counter quarantined;
    private transient Counter rescued;

    Committer(Target target) {
        this.target = target;
    }

    @Override
    public void initializeState(StateInitializationContext context) throws Exception {
        super.initializeState(context);
        storedName = numberedTexts(context, "name");
        storedParts = numberedTexts(context, "parts");
    }

    private static ListState<Tuple2<Long, String>> numberedTexts(StateInitializationContext context, String key)
            throws Exception {
        return context.getOperatorStateStore()
                .getListState(new ListStateDescriptor<>(key, Types.TUPLE(Types.LONG, Types.STRING)));
    }

    @Override
    public void open() throws Exception {
        super.open();
        written = getMetricGroup().counter("recordsWritten");
        quarantined = getMetricGroup().counter("recordsQuarantined");
        rescued = getMetricGroup().counter("recordsRescued");
        sink = target.open();
        checkpoints = new TreeMap<>();
        parts = new ArrayList<>();
        storedParts.get().forEach(parts::add);
        String job = getRuntimeContext().getJobInfo().getJobId().toString();
        name = "flink:" + (hasCheckpoints() ? UUID.randomUUID() : submission + ":" + job);
        for (Tuple2<Long, String> stored : storedName.get()) {
            Optional<String[]> pending = sink.resume(stored.f1, stored.f0, numbers(parts), texts(parts));
            if (pending.isEmpty()) {
                number = stored.f0;
                name = stored.f1;
                commitThrough(number);
            } else {
                parts.clear();
                for (String part : pending.get()) {
                    parts.add(Tuple2.of(number + 1, part));
                }
            }
        }
    }

    private boolean hasCheckpoints() {
        Environment task = getContainingTask().getEnvironment();
        Optional<Duration> interval =
                task.getJobConfiguration().getOptional(CheckpointingOptions.CHECKPOINTING_INTERVAL);
        return task.getJobType() == JobType.STREAMING && interval.map(Duration::toMillis).orElse(0L) > 0;
    }

    @Override
    public void processElement(StreamRecord<String> part) {
        parts.add(Tuple2.of(hasCheckpoints() ? number + 1 : 0, part.getValue()));
    }

    @Override
    public void snapshotState(StateSnapshotContext context) throws Exception {
        super.snapshotState(context);
        if (!parts.isEmpty()) {
            number = parts.get(parts.size() - 1).f0;
        }
        checkpoints.put(context.getCheckpointId(), number);
        storedName.update(List.of(Tuple2.of(number, name)));
        storedParts.update(parts);
    }

    @Override
    public void notifyCheckpointComplete(long checkpoint) throws Exception {
        super.notifyCheckpointComplete(checkpoint);
        // Flink need not tell of every checkpoint, and a later one includes those before it.
        NavigableMap<Long, Long> complete = checkpoints.headMap(checkpoint, true);
        if (!complete.isEmpty()) {
            commitThrough(complete.lastEntry().getValue());
            complete.clear();
        }
    }

    @Override
    public void endInput() {
        hasEnded = true;
        if (!hasCheckpoints()) {
            commitThrough(Long.MAX_VALUE);
        }
    }

    private void commitThrough(long last) {
        List<Tuple2<Long, String>> due = parts.stream().filter(part -> part.f0 <= last).collect(Collectors.toList());
        boolean isLast = hasEnded && due.size() == parts.size();
        sink.commit(name, numbers(due), texts(due), isLast).ifPresent(report -> {
            parts.subList(0, due.size()).clear();
            written.inc(report.written);
            quarantined.inc(report.quarantined);
            rescued.inc(report.rescued);
            report.news.lines().forEach(line -> LOG.warn("{}: {}", getOperatorName(), line));
        });
    }

    private static long[] numbers(List<Tuple2<Long, String>> numbered) {
        return numbered.stream().mapToLong(part -> part.f0).toArray();
    }

    private static String[] texts(List<Tuple2<Long, String>> numbered) {
        return numbered.stream().map(part -> part.f1).toArray(String[]::new);
    }

    @Override
    public void close() throws Exception {
        if (sink != null) {
            sink.close();
        }
        super.close();
    }
}
