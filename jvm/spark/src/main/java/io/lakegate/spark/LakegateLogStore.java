package io.lakegate.spark;

import io.delta.storage.HDFSLogStore;
import io.delta.storage.HadoopFileSystemLogStore;
import io.delta.storage.LogStore;
import io.delta.storage.S3SingleDriverLogStore;
import io.lakegate.NativeContext;
import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.net.URI;
import java.nio.charset.StandardCharsets;
import java.nio.file.FileAlreadyExistsException;
import java.util.HashMap;
import java.util.Iterator;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.security.UserGroupInformation;

/** Makes Delta's commits through lakegate, which checks them against the table's policy and writes them if absent. */
public final class LakegateLogStore extends HadoopFileSystemLogStore {
    private static final Pattern COMMIT = Pattern.compile("(\\d{20})\\.json");

    private final LogStore onDisk;
    private final LogStore inBucket;
    private final Map<Map<String, String>, NativeContext> contexts = new ConcurrentHashMap<>();

    public LakegateLogStore(Configuration hadoop) {
        super(hadoop);
        onDisk = new HDFSLogStore(hadoop);
        inBucket = new S3SingleDriverLogStore(hadoop);
    }

    @Override
    public void write(Path path, Iterator<String> actions, Boolean overwrite, Configuration hadoop) throws IOException {
        Path file = resolvePathOnPhysicalStorage(path, hadoop);
        Matcher commit = COMMIT.matcher(file.getName());
        if (overwrite || !commit.matches() || !file.getParent().getName().equals("_delta_log")) {
            deltasOwn(file).write(path, actions, overwrite, hadoop);
            return;
        }
        ByteArrayOutputStream lines = new ByteArrayOutputStream();
        actions.forEachRemaining(action -> lines.writeBytes((action + "\n").getBytes(StandardCharsets.UTF_8)));
        URI table = file.getParent().getParent().toUri();
        String bucket = table.getAuthority();
        String location = (isOnDisk(file) ? "" : table.getScheme() + "://" + bucket) + table.getPath();
        Map<String, String> storage = isOnDisk(file) ? Map.of() : new S3Settings(hadoop, bucket).storageOptions();
        NativeContext context = contexts.computeIfAbsent(storage, NativeContext::new);
        if (!context.commit(location, Long.parseLong(commit.group(1)), lines.toByteArray(), actor(hadoop))) {
            throw new FileAlreadyExistsException(path.toString());
        }
    }

    @Override
    public Boolean isPartialWriteVisible(Path path, Configuration hadoop) throws IOException {
        return deltasOwn(resolvePathOnPhysicalStorage(path, hadoop)).isPartialWriteVisible(path, hadoop);
    }

    /** It writes the log's other files. */
    private LogStore deltasOwn(Path file) {
        return isOnDisk(file) ? onDisk : inBucket;
    }

    private static boolean isOnDisk(Path file) {
        return "file".equals(file.toUri().getScheme());
    }

    private static Map<String, String> actor(Configuration hadoop) throws IOException {
        Map<String, String> actor = new HashMap<>();
        actor.put("by", hadoop.get("lakegate.by", UserGroupInformation.getCurrentUser().getShortUserName()));
        actor.put("ticket", hadoop.get("lakegate.ticket", ""));
        actor.put("reason", hadoop.get("lakegate.reason", ""));
        return actor;
    }
}
