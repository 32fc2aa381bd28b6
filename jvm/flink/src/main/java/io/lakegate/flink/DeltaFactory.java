package io.lakegate.flink;

/** {@code 'connector' = 'delta'}, so that a job for Delta's own sink runs as it is. */
public final class DeltaFactory extends LakegateFactory {
    @Override
    public String factoryIdentifier() {
        return "delta";
    }
}
