package io.lakegate.flink;

import java.util.ArrayList;
import java.util.List;

/** One field's values in Arrow's layout. */
final class Column {
    /** Adds a value that is not null to the column's buffers or to its children. */
    interface Encoder {
        void add(Column column, Object value);
    }

    /** The buffers that a type has, besides its validity. */
    enum Layout {
        /** One bit for each value. */
        BITS,
        /** Values of one width. */
        FIXED,
        /** Offsets, and the bytes that they point into. */
        BYTES,
        /** Offsets into its children. */
        ITEMS,
        /** Only children. */
        STRUCT
    }

    final Bytes values = new Bytes();
    final Column[] children;
    String name = "item";
    int count;

    private final String type;
    private final Layout layout;
    private final int width;
    private final Encoder encoder;
    private final Bytes validity = new Bytes();
    private final Bytes offsets = new Bytes();

    /** The type is spelled as Arrow prints it. Only a fixed layout has a width. */
    Column(String type, Layout layout, int width, Encoder encoder, Column... children) {
        this.type = type;
        this.layout = layout;
        this.width = width;
        this.encoder = encoder;
        this.children = children;
        clear();
    }

    Column named(String fieldName) {
        name = fieldName;
        return this;
    }

    void add(Object value) {
        validity.addBit(count, value != null);
        if (value != null) {
            encoder.add(this, value);
        } else if (layout == Layout.BITS) {
            values.addBit(count, false);
        } else if (layout == Layout.STRUCT) {
            for (Column child : children) {
                child.add(null);
            }
        } else {
            for (int at = 0; at < width; at++) {
                values.addByte(0);
            }
        }
        if (layout == Layout.BYTES) {
            offsets.addInt(values.length);
        } else if (layout == Layout.ITEMS) {
            offsets.addInt(children[0].count);
        }
        count++;
    }

    void clear() {
        count = 0;
        validity.length = 0;
        values.length = 0;
        offsets.length = 0;
        offsets.addInt(0);
        for (Column child : children) {
            child.clear();
        }
    }

    /** Its name, type and number of children, and then theirs. */
    List<String> description() {
        List<String> all = new ArrayList<>(List.of(name, type, Integer.toString(children.length)));
        for (Column child : children) {
            all.addAll(child.description());
        }
        return all;
    }

    /** In Arrow's order, and then those of its children. */
    List<Bytes> buffers() {
        List<Bytes> all = new ArrayList<>(List.of(validity));
        if (layout == Layout.BYTES || layout == Layout.ITEMS) {
            all.add(offsets);
        }
        if (children.length == 0) {
            all.add(values);
        }
        for (Column child : children) {
            all.addAll(child.buffers());
        }
        return all;
    }
}
