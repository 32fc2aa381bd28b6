package io.lakegate;

import java.io.IOException;
import java.io.InputStream;
import java.io.UncheckedIOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Map;
import java.util.stream.Stream;

/** The Rust library. Only the classes that own its handles call it. */
final class Native {
    static {
        load();
    }

    private Native() {}

    /** A JVM gives a library's file to one class loader, so each deployment of a job loads a copy of its own. */
    private static void load() {
        String machine = System.getProperty("os.arch").replace("amd64", "x86_64");
        String name = System.mapLibraryName("lakegate_jni");
        try (InputStream library = Native.class.getResourceAsStream("native/" + machine + "/" + name)) {
            if (library == null) {
                throw new UnsatisfiedLinkError("this jar has no " + name + " for " + machine + "; build it there");
            }
            Path folder = Files.createTempDirectory("lakegate");
            Path copy = folder.resolve(name);
            try {
                Files.copy(library, copy);
                System.load(copy.toAbsolutePath().toString());
            } finally {
                Files.deleteIfExists(copy);
                Files.delete(folder);
            }
        } catch (IOException failure) {
            throw new UncheckedIOException("cannot copy " + name + " to java.io.tmpdir", failure);
        }
    }

    /** Keys and values in turn. */
    static String[] pairs(Map<String, String> map) {
        return map.entrySet().stream().flatMap(it -> Stream.of(it.getKey(), it.getValue())).toArray(String[]::new);
    }

    static native long openSink(String[] options, String[] columns, boolean isChangelog, boolean isStream);

    static native void check(long sink);

    static native void push(long sink, int rows, byte[][] buffers, int[] lengths);

    static native String flush(long sink);

    static native String[] resume(long sink, String writer, long number, long[] numbers, String[] parts);

    static native String[] commit(long sink, String writer, long[] numbers, String[] parts, boolean isLast);

    static native void closeSink(long sink);

    static native long openContext(String[] storage);

    static native boolean commitActions(long context, String table, long version, byte[] actions, String[] actor);

    static native void closeContext(long context);
}
