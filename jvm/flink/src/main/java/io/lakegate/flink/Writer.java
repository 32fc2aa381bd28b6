package io.lakegate.flink;

import io.lakegate.NativeSink;
import org.apache.flink.streaming.api.operators.AbstractStreamOperator;
import org.apache.flink.streaming.api.operators.BoundedOneInput;
import org.apache.flink.streaming.api.operators.OneInputStreamOperator;
import org.apache.flink.streaming.runtime.streamrecord.StreamRecord;
import org.apache.flink.table.data.RowData;

/** Writes rows, and sends their part to the committer ahead of each checkpoint's barrier. It has no state. */
final class Writer extends AbstractStreamOperator<String>
        implements OneInputStreamOperator<RowData, String>, BoundedOneInput {
    private static final long serialVersionUID = 1L;

    private final Target target;
    private transient NativeSink sink;
    private transient Batch batch;

    Writer(Target target) {
        this.target = target;
    }

    @Override
    public void open() throws Exception {
        super.open();
        sink = target.open();
        batch = target.newBatch();
    }

    @Override
    public void processElement(StreamRecord<RowData> element) {
        if (batch.add(element.getValue())) {
            batch.moveTo(sink);
        }
    }

    @Override
    public void prepareSnapshotPreBarrier(long checkpoint) {
        sendPart();
    }

    @Override
    public void endInput() {
        sendPart();
    }

    private void sendPart() {
        batch.moveTo(sink);
        sink.flush().ifPresent(part -> output.collect(new StreamRecord<>(part)));
    }

    @Override
    public void close() throws Exception {
        if (sink != null) {
            sink.close();
        }
        super.close();
    }
}
