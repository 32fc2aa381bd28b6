import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.nio.charset.StandardCharsets;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import org.apache.flink.configuration.Configuration;
import org.apache.flink.shaded.jackson2.com.fasterxml.jackson.databind.ObjectMapper;
import org.apache.flink.table.api.EnvironmentSettings;
import org.apache.flink.table.api.TableEnvironment;
import org.apache.flink.table.api.TableResult;

/**
 * Runs one statement for each line of JSON on standard input, and answers with its rows or its error. Its arguments
 * are settings, as KEY=VALUE.
 */
public class FlinkDriver {
    public static void main(String[] arguments) throws Exception {
        var output = System.out;
        System.setOut(System.err); // Flink logs there.
        var settings = new Configuration();
        for (var key : List.of("rest.bind-address", "rest.address", "jobmanager.bind-host", "taskmanager.bind-host")) {
            settings.setString(key, "127.0.0.1");
        }
        settings.setString("parallelism.default", "1");
        settings.setString("execution.runtime-mode", "batch");
        for (var argument : arguments) {
            settings.setString(argument.split("=", 2)[0], argument.split("=", 2)[1]);
        }
        var flink = TableEnvironment.create(EnvironmentSettings.newInstance().withConfiguration(settings).build());
        var json = new ObjectMapper();
        var input = new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8));
        for (String line; (line = input.readLine()) != null; ) {
            var request = json.readTree(line);
            request.get("settings").fields()
                    .forEachRemaining(it -> flink.getConfig().set(it.getKey(), it.getValue().asText()));
            Object answer;
            try {
                var result = flink.executeSql(request.get("sql").asText());
                answer = request.get("detach").asBoolean()
                        ? Map.of("job", result.getJobClient().orElseThrow().getJobID().toString())
                        : Map.of("rows", rows(result));
            } catch (Throwable failure) {
                while (failure.getCause() != null) {
                    failure = failure.getCause();
                }
                answer = Map.of("error", failure.toString());
            }
            output.write(json.writeValueAsBytes(answer));
            output.println();
        }
        System.exit(0);
    }

    static List<List<Object>> rows(TableResult result) throws Exception {
        var rows = new ArrayList<List<Object>>();
        try (var results = result.collect()) {
            results.forEachRemaining(row -> {
                var values = new ArrayList<Object>();
                for (int at = 0; at < row.getArity(); at++) {
                    values.add(row.getField(at));
                }
                rows.add(values);
            });
        }
        return rows;
    }
}
