import java.sql.Connection;
import java.sql.SQLException;
import java.util.List;
import java.util.Map;

/** Where an {@link Adapter} sends its statements: one connection, to a database that is empty at each scenario. */
interface Database extends AutoCloseable {
    /** The answer to `hello`. */
    Map<String, ?> greeting() throws SQLException;

    void open(String directory) throws SQLException;

    Connection connection() throws SQLException;

    /** Ends the connection's transaction, and forgets its settings. */
    void disconnect() throws SQLException;

    /** The views that were scanned since the last call, if the driver tells. */
    default List<String> takeViewsUsed() {
        return List.of();
    }

    default String withoutScratchName(String message) {
        return message;
    }

    @Override
    void close() throws SQLException;
}
