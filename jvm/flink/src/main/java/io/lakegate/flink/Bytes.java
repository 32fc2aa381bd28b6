package io.lakegate.flink;

import java.lang.invoke.MethodHandles;
import java.lang.invoke.VarHandle;
import java.nio.ByteOrder;
import java.util.Arrays;

/** One of Arrow's buffers, which grows. */
final class Bytes {
    private static final VarHandle INTS = MethodHandles.byteArrayViewVarHandle(int[].class, ByteOrder.LITTLE_ENDIAN);
    private static final VarHandle LONGS = MethodHandles.byteArrayViewVarHandle(long[].class, ByteOrder.LITTLE_ENDIAN);

    byte[] array = new byte[64];
    int length;

    /** Adds this many bytes, and returns where they start. It may replace the array. */
    int extend(int count) {
        int start = length;
        length = Math.addExact(length, count);
        if (length > array.length) {
            array = Arrays.copyOf(array, Math.max(length, array.length * 2));
        }
        return start;
    }

    /** Bits come in order. */
    void addBit(int index, boolean bit) {
        if (index % 8 == 0) {
            addByte(0);
        }
        if (bit) {
            array[length - 1] |= (byte) (1 << (index % 8));
        }
    }

    void addByte(int value) {
        int at = extend(1);
        array[at] = (byte) value;
    }

    void addShort(int value) {
        addByte(value);
        addByte(value >> 8);
    }

    void addInt(int value) {
        int at = extend(Integer.BYTES);
        INTS.set(array, at, value);
    }

    void addLong(long value) {
        int at = extend(Long.BYTES);
        LONGS.set(array, at, value);
    }

    void addAll(byte[] values) {
        int at = extend(values.length);
        System.arraycopy(values, 0, array, at, values.length);
    }
}
