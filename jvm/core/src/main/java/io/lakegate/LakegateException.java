package io.lakegate;

/** A failure with one of lakegate's stable error codes. */
public final class LakegateException extends RuntimeException {
    private static final long serialVersionUID = 1L;

    private final String code;
    private final boolean isTransient;

    LakegateException(String code, String message, boolean isTransient) {
        super("[" + code + "] " + message);
        this.code = code;
        this.isTransient = isTransient;
    }

    public String code() {
        return code;
    }

    /** Whether nothing was done, and the same request may work later. */
    public boolean isTransient() {
        return isTransient;
    }
}
