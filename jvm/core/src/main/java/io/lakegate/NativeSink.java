package io.lakegate;

import java.util.Map;
import java.util.Optional;

/** The library's sink, for lakegate's own connectors. Parts are JSON that only the library reads. */
public final class NativeSink implements AutoCloseable {
    private long handle;

    /** Each column is its name, its Arrow type and its number of children, which follow it. */
    public NativeSink(Map<String, String> options, String[] columns, boolean isChangelog, boolean isStream) {
        handle = Native.openSink(Native.pairs(options), columns, isChangelog, isStream);
    }

    /** What a commit did. */
    public static final class Report {
        public final long written;
        public final long quarantined;
        public final long rescued;
        /** For the log. It is empty if every record was written as it came. */
        public final String news;

        private Report(String[] values) {
            written = Long.parseLong(values[0]);
            quarantined = Long.parseLong(values[1]);
            rescued = Long.parseLong(values[2]);
            news = values[3];
        }
    }

    /** Throws the refusal that the first rows would meet. */
    public synchronized void check() {
        Native.check(open());
    }

    /** Copies the first {@code lengths} bytes of the buffers, which have Arrow's layout. */
    public synchronized void push(int rows, byte[][] buffers, int[] lengths) {
        Native.push(open(), rows, buffers, lengths);
    }

    /** The part with all that was pushed since the last one. */
    public synchronized Optional<String> flush() {
        return Optional.ofNullable(Native.flush(open()));
    }

    /** It is empty if the job goes on as this writer. Else it takes a new name, and commits the returned parts. */
    public synchronized Optional<String[]> resume(String writer, long number, long[] numbers, String[] parts) {
        return Optional.ofNullable(Native.resume(open(), writer, number, numbers, parts));
    }

    /** It is empty if the parts must come again with the next ones. */
    public synchronized Optional<Report> commit(String writer, long[] numbers, String[] parts, boolean isLast) {
        return Optional.ofNullable(Native.commit(open(), writer, numbers, parts, isLast)).map(Report::new);
    }

    @Override
    public synchronized void close() {
        long closing = handle;
        handle = 0;
        if (closing != 0) {
            Native.closeSink(closing);
        }
    }

    private long open() {
        if (handle == 0) {
            throw new IllegalStateException("the sink is closed");
        }
        return handle;
    }
}
