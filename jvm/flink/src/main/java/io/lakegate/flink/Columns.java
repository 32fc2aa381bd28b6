package io.lakegate.flink;

import io.lakegate.flink.Column.Encoder;
import io.lakegate.flink.Column.Layout;
import java.math.BigInteger;
import java.util.List;
import org.apache.flink.table.api.ValidationException;
import org.apache.flink.table.data.ArrayData;
import org.apache.flink.table.data.DecimalData;
import org.apache.flink.table.data.MapData;
import org.apache.flink.table.data.RowData;
import org.apache.flink.table.data.StringData;
import org.apache.flink.table.data.TimestampData;
import org.apache.flink.table.types.logical.ArrayType;
import org.apache.flink.table.types.logical.DecimalType;
import org.apache.flink.table.types.logical.IntType;
import org.apache.flink.table.types.logical.LogicalType;
import org.apache.flink.table.types.logical.utils.LogicalTypeChecks;

/** Flink's types as Arrow's. */
final class Columns {
    private static final int MICROSECOND_DIGITS = 6;

    private Columns() {}

    static Column of(LogicalType type) {
        List<LogicalType> inner = type.getChildren();
        switch (type.getTypeRoot()) {
            case BOOLEAN:
                return new Column("Boolean", Layout.BITS, 0, (to, it) -> to.values.addBit(to.count, (Boolean) it));
            case TINYINT:
                return fixed("Int8", 1, (to, it) -> to.values.addByte((Byte) it));
            case SMALLINT:
                return fixed("Int16", 2, (to, it) -> to.values.addShort((Short) it));
            case INTEGER:
                return fixed("Int32", 4, (to, it) -> to.values.addInt((Integer) it));
            case DATE:
                return fixed("Date32", 4, (to, it) -> to.values.addInt((Integer) it));
            case TIME_WITHOUT_TIME_ZONE:
                return fixed("Time32(ms)", 4, (to, it) -> to.values.addInt((Integer) it));
            case BIGINT:
                return fixed("Int64", 8, (to, it) -> to.values.addLong((Long) it));
            case FLOAT:
                return fixed("Float32", 4, (to, it) -> to.values.addInt(Float.floatToRawIntBits((Float) it)));
            case DOUBLE:
                return fixed("Float64", 8, (to, it) -> to.values.addLong(Double.doubleToRawLongBits((Double) it)));
            case DECIMAL:
                return decimal((DecimalType) type);
            case CHAR:
            case VARCHAR:
                return new Column("Utf8", Layout.BYTES, 0, (to, it) -> to.values.addAll(((StringData) it).toBytes()));
            case BINARY:
            case VARBINARY:
                return new Column("Binary", Layout.BYTES, 0, (to, it) -> to.values.addAll((byte[]) it));
            case TIMESTAMP_WITHOUT_TIME_ZONE:
                return timestamp(type, "");
            case TIMESTAMP_WITH_LOCAL_TIME_ZONE:
                return timestamp(type, ", \"UTC\"");
            case ARRAY:
                return list(((ArrayType) type).getElementType());
            case MAP:
                return map(inner.get(0), inner.get(1));
            case MULTISET:
                return map(inner.get(0), new IntType());
            case ROW:
            case STRUCTURED_TYPE:
                return struct(LogicalTypeChecks.getFieldNames(type), inner);
            default:
                throw new ValidationException("Delta has no type for " + type + "; cast it to one that it has");
        }
    }

    private static Column fixed(String type, int width, Encoder encoder) {
        return new Column(type, Layout.FIXED, width, encoder);
    }

    private static Column decimal(DecimalType type) {
        return fixed("Decimal128(" + type.getPrecision() + ", " + type.getScale() + ")", 16, (to, it) -> {
            DecimalData decimal = (DecimalData) it;
            if (decimal.isCompact() && decimal.scale() == type.getScale()) {
                to.values.addLong(decimal.toUnscaledLong());
                to.values.addLong(decimal.toUnscaledLong() >> 63);
            } else {
                BigInteger digits = decimal.toBigDecimal().setScale(type.getScale()).unscaledValue();
                to.values.addLong(digits.longValue());
                to.values.addLong(digits.shiftRight(Long.SIZE).longValueExact());
            }
        });
    }

    /** Digits past microseconds are passed on, so that their loss is counted. */
    private static Column timestamp(LogicalType type, String zone) {
        boolean hasNanos = LogicalTypeChecks.getPrecision(type) > MICROSECOND_DIGITS;
        int perMillisecond = hasNanos ? 1_000_000 : 1000;
        return fixed("Timestamp(" + (hasNanos ? "ns" : "us") + zone + ")", 8, (to, it) -> {
            TimestampData time = (TimestampData) it;
            if (Math.abs(time.getMillisecond()) >= Long.MAX_VALUE / perMillisecond) {
                throw new IllegalArgumentException(time + " is too far from 1970 for " + type + "; use precision 6");
            }
            long rest = time.getNanoOfMillisecond() / (1_000_000 / perMillisecond);
            to.values.addLong(time.getMillisecond() * perMillisecond + rest);
        });
    }

    private static Column list(LogicalType item) {
        ArrayData.ElementGetter items = ArrayData.createElementGetter(item.copy(true));
        return new Column("List", Layout.ITEMS, 0, (to, it) -> addAll(to.children[0], (ArrayData) it, items), of(item));
    }

    private static Column map(LogicalType key, LogicalType value) {
        ArrayData.ElementGetter keys = ArrayData.createElementGetter(key.copy(true));
        ArrayData.ElementGetter values = ArrayData.createElementGetter(value.copy(true));
        Encoder entries = (to, it) -> {
            ArrayData all = ((MapData) it).keyArray();
            for (int at = 0; at < all.size(); at++) {
                if (all.isNullAt(at)) {
                    throw new IllegalArgumentException("Delta cannot store the null key of a map in " + to.name);
                }
            }
            addAll(to.children[0], all, keys);
            addAll(to.children[1], ((MapData) it).valueArray(), values);
        };
        return new Column("Map", Layout.ITEMS, 0, entries, of(key).named("key"), of(value).named("value"));
    }

    private static void addAll(Column column, ArrayData array, ArrayData.ElementGetter getter) {
        for (int at = 0; at < array.size(); at++) {
            column.add(getter.getElementOrNull(array, at));
        }
    }

    private static Column struct(List<String> names, List<LogicalType> types) {
        Column[] children = new Column[names.size()];
        RowData.FieldGetter[] getters = new RowData.FieldGetter[names.size()];
        for (int at = 0; at < children.length; at++) {
            children[at] = of(types.get(at)).named(names.get(at));
            getters[at] = RowData.createFieldGetter(types.get(at).copy(true), at);
        }
        Encoder fields = (to, it) -> {
            for (int at = 0; at < getters.length; at++) {
                to.children[at].add(getters[at].getFieldOrNull((RowData) it));
            }
        };
        return new Column("Struct", Layout.STRUCT, 0, fields, children);
    }
}
