import io.lakegate.flink.LakegateSink;
import java.nio.charset.StandardCharsets;
import java.util.Map;
import org.apache.flink.configuration.Configuration;
import org.apache.flink.streaming.api.environment.StreamExecutionEnvironment;
import org.apache.flink.table.api.DataTypes;
import org.apache.flink.table.data.GenericRowData;
import org.apache.flink.table.data.RowData;
import org.apache.flink.table.runtime.typeutils.InternalTypeInfo;
import org.apache.flink.table.types.logical.RowType;
import org.apache.flink.types.RowKind;

/** Writes two tables into the folder that its argument names, with no checkpoints. */
public class FlinkStreamJob {
    public static void main(String[] arguments) throws Exception {
        var job = StreamExecutionEnvironment.createLocalEnvironment(1, Configuration.fromMap(Map.of(
                "rest.bind-address", "127.0.0.1",
                "jobmanager.bind-host", "127.0.0.1",
                "taskmanager.bind-host", "127.0.0.1")));
        var records = job.fromData("{\"id\": 1}".getBytes(StandardCharsets.UTF_8),
                "{\"id\": 2}".getBytes(StandardCharsets.UTF_8), new byte[] {(byte) 0xff});
        LakegateSink.writeRecords(records, Map.of("table-path", arguments[0] + "/records"), "records");

        var type = (RowType) DataTypes.ROW(DataTypes.FIELD("id", DataTypes.INT())).getLogicalType();
        var rows = job.<RowData>fromData(InternalTypeInfo.of(type),
                GenericRowData.of(1), GenericRowData.of(2), GenericRowData.ofKind(RowKind.DELETE, 2));
        LakegateSink.writeRows(rows, type, Map.of("table-path", arguments[0] + "/rows", "key", "id"), "rows");
        job.execute();
    }
}
