package io.lakegate.spark;

import java.io.IOException;
import java.util.HashMap;
import java.util.Map;
import org.apache.hadoop.conf.Configuration;

/** Hadoop's settings for a bucket, as lakegate's storage options. */
final class S3Settings {
    private static final Map<String, String> SAME = Map.of(
            "access.key", "access_key_id",
            "secret.key", "secret_access_key",
            "session.token", "session_token",
            "endpoint.region", "region");

    private final Configuration hadoop;
    private final String bucket;

    S3Settings(Configuration hadoop, String bucket) {
        this.hadoop = hadoop;
        this.bucket = bucket;
    }

    Map<String, String> storageOptions() throws IOException {
        Map<String, String> options = new HashMap<>();
        for (Map.Entry<String, String> names : SAME.entrySet()) {
            options.put(names.getValue(), get(names.getKey()));
        }
        String endpoint = get("endpoint");
        // Hadoop's default is AWS itself, where the region decides the host.
        if (!endpoint.isEmpty() && !endpoint.equals("s3.amazonaws.com")) {
            String scheme = get("connection.ssl.enabled").equalsIgnoreCase("false") ? "http://" : "https://";
            options.put("endpoint_url", endpoint.contains("://") ? endpoint : scheme + endpoint);
            options.put("virtual_hosted_style_request", Boolean.toString(!isPathStyle(endpoint)));
        }
        options.values().removeIf(String::isEmpty);
        options.putAll(hadoop.getPropsWithPrefix("lakegate.storage."));
        return options;
    }

    /** An address has no room for a bucket's name. */
    private boolean isPathStyle(String endpoint) throws IOException {
        return Boolean.parseBoolean(get("path.style.access")) || endpoint.matches("(\\w+://)?[\\d.]+(:\\d+)?/?");
    }

    /** It is empty if it is not set. Hadoop's credential providers are asked too. */
    private String get(String key) throws IOException {
        char[] own = hadoop.getPassword("fs.s3a.bucket." + bucket + "." + key);
        char[] value = own != null ? own : hadoop.getPassword("fs.s3a." + key);
        return value == null ? "" : new String(value).trim();
    }
}
