import java.io.BufferedReader;
import java.io.IOException;
import java.io.InputStreamReader;
import java.io.PrintStream;
import java.math.BigDecimal;
import java.nio.charset.StandardCharsets;
import java.sql.Date;
import java.sql.ResultSet;
import java.sql.SQLException;
import java.sql.Statement;
import java.sql.Timestamp;
import java.time.LocalDate;
import java.time.LocalDateTime;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.HexFormat;
import java.util.List;
import java.util.Map;
import java.util.Objects;

/** mvcheck's side of any JDBC driver. It only carries statements and values: the profile has the rest. */
final class Adapter {
    /** By the class of an SQLSTATE. */
    private static final Map<String, String> ERROR_KINDS = Map.of(
            "0A", "refused", "22", "data", "23", "constraint", "40", "conflict", "42", "invalid", "XX", "internal");
    private static final String CONNECTION_LOST = "08";

    private final Database database;

    Adapter(Database database) {
        this.database = database;
    }

    void serve() throws IOException, SQLException {
        // Some drivers log to standard output.
        PrintStream answers = System.out;
        System.setOut(System.err);
        var requests = new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8));
        try (database) {
            for (String line = requests.readLine(); line != null; line = requests.readLine()) {
                Map<String, List<String>> request = Json.read(line);
                Map<String, Object> answer = new HashMap<>(answer(request));
                answer.put("id", Long.valueOf(request.get("id").get(0)));
                answers.println(Json.write(answer));
                answers.flush();
            }
        }
    }

    private Map<String, ?> answer(Map<String, List<String>> request) throws SQLException {
        switch (request.get("op").get(0)) {
            case "hello":
                return database.greeting();
            case "execute":
                return execute(request.get("statements"));
            case "open":
                database.open(request.get("directory").get(0));
                return Map.of("outcome", "done");
            default:
                database.disconnect();
                return Map.of("outcome", "done");
        }
    }

    private Map<String, ?> execute(List<String> statements) {
        List<List<Object>> rows = List.of();
        try (Statement statement = database.connection().createStatement()) {
            for (String sql : statements) {
                rows = statement.execute(sql) ? rows(statement.getResultSet()) : List.of();
            }
            return Map.of("outcome", "done", "rows", rows, "views_used", database.takeViewsUsed());
        } catch (SQLException | RuntimeException | AssertionError | LinkageError | StackOverflowError error) {
            database.takeViewsUsed();
            return failure(error);
        }
    }

    private static List<List<Object>> rows(ResultSet result) throws SQLException {
        List<List<Object>> rows = new ArrayList<>();
        int width = result.getMetaData().getColumnCount();
        while (result.next()) {
            List<Object> row = new ArrayList<>();
            for (int column = 1; column <= width; column++) {
                row.add(encoded(result.getObject(column)));
            }
            rows.add(row);
        }
        return rows;
    }

    private static Object encoded(Object value) {
        if (value instanceof BigDecimal decimal) {
            return Map.of("decimal", decimal.toPlainString());
        } else if (value instanceof Double || value instanceof Float) {
            return Map.of("float", Double.toString(((Number) value).doubleValue()));
        } else if (value instanceof byte[] bytes) {
            return Map.of("bytes", HexFormat.of().formatHex(bytes));
        } else if (value instanceof Date || value instanceof LocalDate) {
            return Map.of("date", value.toString());
        } else if (value instanceof LocalDateTime moment) {
            return encoded(Timestamp.valueOf(moment));
        } else if (value instanceof Timestamp) {
            return Map.of("timestamp", value.toString());
        }
        return value == null || value instanceof Number || value instanceof Boolean ? value : value.toString();
    }

    /** The innermost cause has the engine's own words. Drivers put the statement or a query's id around them. */
    private Map<String, ?> failure(Throwable error) {
        Throwable cause = error;
        while (cause.getCause() != null) {
            cause = cause.getCause();
        }
        String message = database.withoutScratchName(Objects.toString(cause.getMessage(), cause.toString()));
        String code = cause.getClass().getSimpleName();
        String kind = "internal";
        if (error instanceof SQLException failed) {
            String state = failed.getSQLState() == null ? "" : failed.getSQLState();
            String family = state.length() < 2 ? "" : state.substring(0, 2);
            if (CONNECTION_LOST.equals(family)) {
                return Map.of("outcome", "unknown", "message", message);
            }
            kind = ERROR_KINDS.getOrDefault(family, "other");
            code = failed.getErrorCode() > 0 ? String.valueOf(failed.getErrorCode()) : state.isEmpty() ? code : state;
        }
        return Map.of("outcome", "failed", "kind", kind, "code", code, "message", message);
    }
}
