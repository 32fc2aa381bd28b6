package io.lakegate;

import java.lang.ref.Cleaner;
import java.lang.ref.Reference;
import java.util.Map;

/** The library's connections and caches, for one set of storage options. Threads may share it. */
public final class NativeContext {
    /** Delta never closes a LogStore. */
    private static final Cleaner CLEANER = Cleaner.create();

    private final long handle;

    public NativeContext(Map<String, String> storage) {
        long opened = Native.openContext(Native.pairs(storage));
        CLEANER.register(this, () -> Native.closeContext(opened));
        handle = opened;
    }

    /** Writes the actions as this version if the table's policy allows. It is false if the version is taken. */
    public boolean commit(String table, long version, byte[] actions, Map<String, String> actor) {
        try {
            return Native.commitActions(handle, table, version, actions, Native.pairs(actor));
        } finally {
            Reference.reachabilityFence(this);
        }
    }
}
