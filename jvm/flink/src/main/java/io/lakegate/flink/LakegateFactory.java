package io.lakegate.flink;

import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import org.apache.flink.configuration.ConfigOption;
import org.apache.flink.configuration.Configuration;
import org.apache.flink.table.catalog.ResolvedCatalogTable;
import org.apache.flink.table.catalog.UniqueConstraint;
import org.apache.flink.table.connector.sink.DynamicTableSink;
import org.apache.flink.table.factories.DynamicTableSinkFactory;
import org.apache.flink.table.factories.FactoryUtil;
import org.apache.flink.table.types.logical.RowType;

/** {@code 'connector' = 'lakegate'}. The library checks the options. */
public class LakegateFactory implements DynamicTableSinkFactory {
    @Override
    public String factoryIdentifier() {
        return "lakegate";
    }

    @Override
    public Set<ConfigOption<?>> requiredOptions() {
        return Set.of();
    }

    @Override
    public Set<ConfigOption<?>> optionalOptions() {
        return Set.of(FactoryUtil.SINK_PARALLELISM);
    }

    @Override
    public DynamicTableSink createDynamicTableSink(Context context) {
        ResolvedCatalogTable table = context.getCatalogTable();
        Map<String, String> options = new HashMap<>(table.getOptions());
        options.keySet().removeAll(List.of(FactoryUtil.CONNECTOR.key(), FactoryUtil.SINK_PARALLELISM.key()));
        return new TableSink(
                options,
                (RowType) context.getPhysicalRowDataType().getLogicalType(),
                table.getResolvedSchema().getPrimaryKey().map(UniqueConstraint::getColumns).orElse(List.of()),
                table.getPartitionKeys(),
                Configuration.fromMap(table.getOptions()).getOptional(FactoryUtil.SINK_PARALLELISM));
    }
}
